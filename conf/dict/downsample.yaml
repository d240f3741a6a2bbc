# A coarser image; off the grid, Emp, as in se_kernel.
name: downsample
kind: downsample
off_grid: emp
