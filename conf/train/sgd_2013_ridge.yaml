# sgd_2013 with the rate's decay and the ridge solve of the authors' earlier, one-layer examples,
# and with the weight decay and the cap that their files state.
defaults:
  - sgd_2013
  - _self_

name: sgd_2013_ridge
precision: auto
lr_decay: 0.000004
weight_decay: 0.00005
max_norm: 1.9365
uncapped_output: true
aids:
  solve: true
