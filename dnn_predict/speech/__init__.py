"""From TIMIT's files to phone error rates, without torch."""
