# @package _global_
# 12,500 learned parameters.
defaults:
  - override /data: mnist
  - override /model: mlp_silu
  - override /train: local
  - override /dict: local_all

experiment: mnist_12k
pipeline: network
frac: [0.0128, 0.022, 0.198]  # 10, 11 and 99 atoms
columns: [50, 20, 10]
