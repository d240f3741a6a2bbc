# The authors' set-up, with none of our aids: raw kernel columns, a length scale of one pixel, inputs in [0, 1].
name: sgd_2013
optimiser: sgd
schedule: constant
epochs: 100
batch_size: 100
lr: 0.1
lr_decay: 0.00004
momentum: 0.7
weight_decay: 0.0001  # they add 0.00005 times the squared weights to the loss
init_uniform: 0.1
pretrain:
  epochs: 50
  lr: 0.1
  decoder: logistic
  by_column: true
