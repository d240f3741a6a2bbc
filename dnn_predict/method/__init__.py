"""W = UV for any module: dictionaries, layers, calibration, `convert` and saving."""
