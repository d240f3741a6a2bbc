"""Plain modules that know nothing of prediction."""
