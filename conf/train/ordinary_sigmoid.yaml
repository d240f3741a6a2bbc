defaults:
  - ordinary
  - _self_

name: ordinary_sigmoid
epochs: 30
lr: 0.01
weight_decay: 0.05
