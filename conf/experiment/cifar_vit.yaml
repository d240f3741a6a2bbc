# @package _global_
defaults:
  - override /data: cifar10
  - override /model: vit
  - override /train: vit
  - override /dict: emp_joint

experiment: cifar_vit
pipeline: network
frac: 0.25
columns: 4
