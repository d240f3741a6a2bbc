filters: [48, 64, 64]
size: [8, 8, 5]
pool: 2
hidden: [500]
unit: relu
