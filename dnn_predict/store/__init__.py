"""Identities, records and the table of finished runs."""
