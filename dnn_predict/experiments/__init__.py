"""Settings and data in, metrics out."""
