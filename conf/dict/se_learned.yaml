# SE-Emp, with the length scale learned along with V.
name: se_learned
kind: se_learned
off_grid: emp
