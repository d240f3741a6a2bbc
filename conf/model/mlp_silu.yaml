hidden: [500, 500]
unit: silu
