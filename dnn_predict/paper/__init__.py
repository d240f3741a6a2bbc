"""Sweep files and records in; figures, verdicts on their claims, and the report out."""
