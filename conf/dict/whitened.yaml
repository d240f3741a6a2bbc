# The ordinary network, trained in the basis that train.aids give the dictionaries. Every weight is learned.
name: whitened
kind: identity
