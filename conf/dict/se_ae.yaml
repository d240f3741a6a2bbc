# SE-AE: off the grid, features of an autoencoder.
name: se_ae
kind: se
off_grid: ae
