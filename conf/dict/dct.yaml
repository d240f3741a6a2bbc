# The slowest cosines; off the grid, Emp, as in se_kernel.
name: dct
kind: dct
off_grid: emp
