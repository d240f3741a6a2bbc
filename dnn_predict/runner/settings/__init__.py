"""Typed, validated settings. Nothing here imports Hydra or torch, so bad input is refused quickly."""
