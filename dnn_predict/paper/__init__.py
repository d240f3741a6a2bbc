"""The sweeps behind the figures, the figures themselves, and the claims. Nothing here imports torch."""
