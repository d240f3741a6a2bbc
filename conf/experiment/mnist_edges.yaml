# @package _global_
# 6,291 learned parameters.
defaults:
  - override /data: mnist
  - override /model: edges_silu
  - override /train: edges
  - override /dict: edges

experiment: mnist_edges
pipeline: network
frac: 0.0208  # an atom for every 48 detectors
columns: 16
