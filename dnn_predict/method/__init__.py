"""The functions behind `dnn_predict.convert`, `to_dense`, `save`, `load` and `load_run`."""
