"""Predicting Parameters in Deep Learning: write a layer's weights as W = UV, fix U, learn only V."""
