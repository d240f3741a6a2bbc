# A window for each column, with the principal components of what it sees.
name: local
kind: local
off_grid: neighbours
