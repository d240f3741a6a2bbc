# @package _global_
model:
  filters: [48, 64, 64]
  size: [8, 8, 5]
  pool: 2
  hidden: [500]
  unit: relu
columns: [1, 1, 1, 5]  # here, so that the experiment also takes a model with other layers
