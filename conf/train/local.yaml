# For local_dct and SiLU units. With no aid that reads the data, the dictionaries can be rebuilt, and need not be saved.
name: local
epochs: 30
lr: 0.03  # unnormalised atoms have unit length, so V is large
weight_decay: 0.05
label_smoothing: 0.1
init_gain: 0.3
aids:
  centre: true
