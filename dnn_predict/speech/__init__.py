"""From TIMIT's files to phone error rates. Only `windows` imports torch."""
