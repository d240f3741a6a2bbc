features: 200
size: 6
