# @package _global_
# Figure 4, left. An experiment only selects groups, so that it never overrides the group a user picks.
defaults:
  - override /data: mnist
  - override /model: mlp
  - override /train: quick

experiment: mnist_mlp
pipeline: network
columns: 10
