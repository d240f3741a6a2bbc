name: quick
optimiser: adamw
schedule: one_cycle
epochs: 12
batch_size: 200
lr: 0.01
weight_decay: 0.01
label_smoothing: 0.1
pretrain:
  epochs: 1
  lr: 0.003
aids:
  solve: true
  spacing: 0.75
  centre: true
  normalise: true
  whiten: 0.5
