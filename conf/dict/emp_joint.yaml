# The inputs' covariance, over channels and positions together. A 3x3 filter has too few positions to predict.
name: emp_joint
kind: emp
joint: true
