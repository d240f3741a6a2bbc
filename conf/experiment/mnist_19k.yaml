# @package _global_
# 19,000 learned parameters.
defaults:
  - override /data: mnist
  - override /model: mlp_silu
  - override /train: local
  - override /dict: local_all

experiment: mnist_19k
pipeline: network
frac: [0.0179, 0.036, 0.398]  # 14, 18 and 199 atoms
columns: [50, 50, 10]
