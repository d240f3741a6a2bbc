# local_dct, with the output layer predicted too.
name: local_all
kind: local_dct
off_grid: neighbours
output: rand_fix_u
