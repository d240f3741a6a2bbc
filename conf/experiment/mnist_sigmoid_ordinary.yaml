# @package _global_
# The tuned ordinary network that stands beside mnist_sigmoid_19k.
defaults:
  - override /data: mnist
  - override /model: mlp
  - override /train: ordinary_sigmoid
  - override /dict: nokernel

experiment: mnist_sigmoid_ordinary
pipeline: network
