# SE-Emp: squared exponential where the inputs lie on a grid, their covariance elsewhere.
name: se_kernel
kind: se
off_grid: emp
