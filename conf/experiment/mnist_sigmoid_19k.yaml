# @package _global_
# The paper's sigmoid network, with 19,000 of its 648,010 parameters learned.
defaults:
  - override /data: mnist
  - override /model: mlp
  - override /train: local_sigmoid
  - override /dict: local_all

experiment: mnist_sigmoid_19k
pipeline: network
frac: [0.0179, 0.036, 0.398]  # 14, 18 and 199 atoms
columns: [50, 50, 10]
