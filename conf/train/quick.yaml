# docs/experiments.md says how these were chosen.
name: quick
optimiser: adamw
schedule: one_cycle
epochs: 12
batch_size: 200
lr: 0.01
weight_decay: 0.1
label_smoothing: 0.03
sigmoid_bias: -3
input_dropout: 0.15
input_masks: 20
steady_rank: 20
pretrain:
  epochs: 1
  lr: 0.001
aids:
  solve: true
  spacing: 0.55
  centre: true
  normalise: true
  whiten: 0.6
  taper: true
