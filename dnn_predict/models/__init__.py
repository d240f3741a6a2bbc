"""Whole networks, assembled from layers."""
