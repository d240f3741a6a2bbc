# The best recipe found for the ordinary network with SiLU units: see docs/beyond.md.
name: ordinary
epochs: 20
lr: 0.005
weight_decay: 0.01
label_smoothing: 0.1
input_dropout: 0.2
aids:
  centre: true
