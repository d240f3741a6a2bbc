# SE-Emp2: off the grid, the covariance of the squared inputs.
name: se_emp2
kind: se
off_grid: emp2
