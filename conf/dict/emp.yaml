# The inputs' covariance, in every layer.
name: emp
kind: emp
