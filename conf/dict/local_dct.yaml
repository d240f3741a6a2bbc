# A window for each column, with cosines: it needs no data.
name: local_dct
kind: local_dct
off_grid: neighbours
