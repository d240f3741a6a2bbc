name: convnet
optimiser: adamw
schedule: one_cycle
epochs: 16
batch_size: 128
lr: 0.002
weight_decay: 0.05
label_smoothing: 0.1
init_gain: 0.5
flip: true
crop: 2
aids:
  solve: true
  spacing: 0.75
  centre: true
  normalise: true
  whiten: 0.5
