# The covariance of the squared inputs, in every layer.
name: emp2
kind: emp2
