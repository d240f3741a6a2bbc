hidden: [1024, 1024]
unit: sigmoid
