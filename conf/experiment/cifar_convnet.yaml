# @package _global_
# Figure 5.
defaults:
  - override /data: cifar10
  - override /model: convnet
  - override /train: convnet

experiment: cifar_convnet
pipeline: network
frac: 0.25
