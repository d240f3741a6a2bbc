# Short enough for a CPU. docs/beyond.md says how these were chosen.
name: resnet
epochs: 8
dense_epochs: 1
refresh: 2
batch_size: 128
lr: {ordinary: 0.005, at_most: 0.01}
weight_decay: 0.05
label_smoothing: 0.1
flip: true
aids:
  solve: true
  centre: true
  normalise: true
  whiten: 1
