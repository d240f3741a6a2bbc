# @package _global_
defaults:
  - override /data: cifar10
  - override /model: resnet
  - override /train: resnet
  - override /dict: emp_joint

experiment: cifar_resnet
pipeline: network
frac: 0.25
columns: 4
exclude: stem  # its filters have too few weights to predict
