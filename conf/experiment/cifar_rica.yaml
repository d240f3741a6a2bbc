# @package _global_
# Figure 6, on CIFAR-10.
defaults:
  - override /data: cifar10
  - override /model: rica_6x6
  - override /train: rica

experiment: cifar_rica
pipeline: rica
frac: 0.5
columns: 10
