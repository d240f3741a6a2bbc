"""The one training loop, and the pieces that it calls."""
