# A window for each column, with the principal components of what it sees.
name: local
kind: local
off_grid: neighbours
window: 0.9  # the window weighs both the inputs and the atoms, so it acts narrower than in local_dct
