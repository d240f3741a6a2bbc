# sgd_2013 with the rate, its decay and the ridge solve of the authors' earlier, one-layer examples.
defaults:
  - sgd_2013
  - _self_

name: sgd_2013_ridge
precision: auto
lr: 0.1
lr_decay: 0.000004
aids:
  solve: true
