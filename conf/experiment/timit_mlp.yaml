# @package _global_
# Figure 4, right.
defaults:
  - override /data: timit
  - override /model: speech_mlp
  - override /train: speech
  - override /dict: emp

experiment: timit_mlp
pipeline: phones
columns: 10
