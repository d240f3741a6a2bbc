# docs/experiments.md says how these were chosen.
name: quick
optimiser: adamw
schedule: one_cycle
epochs: 15
batch_size: 200
lr: 0.01
weight_decay: 0.1
label_smoothing: 0.1
sigmoid_bias: -5
pretrain:
  epochs: 1
  lr: 0.001
aids:
  solve: true
  spacing: 0.55
  centre: true
  normalise: true
  whiten: 0.6
