features: 100
size: 10
stride: 2  # a quarter of the cost of encoding at every pixel
