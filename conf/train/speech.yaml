# Chosen on the validation speakers of the 16-speaker sample: see docs/speech.md.
name: speech
optimiser: adamw
schedule: one_cycle
epochs: 6
batch_size: 256
lr: 0.003
weight_decay: 0.01
label_smoothing: 0.1
pretrain:
  epochs: 1
  lr: 0.003
aids:
  solve: true
  centre: true
  normalise: true
  whiten: 0.5
