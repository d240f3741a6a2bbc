"""Executes runs: one at a time, or as a sweep."""
