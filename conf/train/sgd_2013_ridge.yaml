# sgd_2013 with the rate's decay and the ridge solve of the authors' earlier, one-layer examples,
# with the weight decay and the cap that their files state, and with one autoencoder for a whole layer.
defaults:
  - sgd_2013
  - _self_

name: sgd_2013_ridge
lr_decay: 0.000004
weight_decay: 0.00005
max_norm: 1.9365
uncapped_output: true
pretrain:
  by_column: false
aids:
  solve: true
