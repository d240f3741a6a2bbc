# The authors' set-up, with none of our aids: raw kernel columns, a length scale of one pixel, inputs in [0, 1].
name: sgd_2013
precision: float32
optimiser: sgd
schedule: constant
epochs: 100
batch_size: 100
lr: 0.01
lr_decay: 0.00004
momentum: 0.7
weight_decay: 0.00005
max_norm: 1.9365
uncapped_output: true
init_uniform: 0.1
pretrain:
  epochs: 50
  lr: 0.1
  decoder: logistic
