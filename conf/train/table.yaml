# The default for tables and feature vectors. docs/own-data.md says how these were chosen.
name: table
precision: float32  # bfloat16 keeps under three digits of a predicted number
min_batches: 8
lr: 0.003
weight_decay: 0.1
label_smoothing: 0.1
sigmoid_bias: -2
aids:  # no whitening, which lets the second layer learn a small table by heart
  solve: true
  spacing: 0.55
  centre: true
  normalise: true
