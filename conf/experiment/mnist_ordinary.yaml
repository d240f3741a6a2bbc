# @package _global_
# The tuned ordinary network that stands beside mnist_19k, mnist_12k and mnist_6k.
defaults:
  - override /data: mnist
  - override /model: mlp_silu
  - override /train: ordinary
  - override /dict: nokernel

experiment: mnist_ordinary
pipeline: network
