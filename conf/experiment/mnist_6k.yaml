# @package _global_
# 6,300 learned parameters.
defaults:
  - override /data: mnist
  - override /model: small_silu
  - override /train: local
  - override /dict: local_all

experiment: mnist_6k
pipeline: network
frac: [0.0128, 0.027, 0.097]  # 10, 8 and 29 atoms
columns: [60, 20, 10]
