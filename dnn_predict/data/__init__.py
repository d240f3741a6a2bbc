"""One reader for each format. Nothing here imports torch until it must download or verify a release."""
