"""Layers whose weights are predicted from a dictionary."""
