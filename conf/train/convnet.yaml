# docs/experiments.md says how these were chosen.
name: convnet
optimiser: adamw
schedule: one_cycle
epochs: 12
batch_size: 128
lr: {ordinary: 0.001, at_most: 0.003}  # between them, it falls in proportion as frac grows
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
