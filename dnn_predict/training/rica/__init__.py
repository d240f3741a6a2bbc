"""Reconstruction ICA and the classifier on its features, as functions of plain tensors."""
