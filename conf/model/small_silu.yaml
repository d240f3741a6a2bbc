# With 500 units a layer, biases would take a sixth of a budget of 6,300.
hidden: [300, 300]
unit: silu
