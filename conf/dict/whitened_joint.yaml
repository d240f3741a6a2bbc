# The ordinary network, learning in a basis that is whitened as emp_joint's is.
name: whitened_joint
kind: identity
joint: true
