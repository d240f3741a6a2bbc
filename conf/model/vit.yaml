# Four blocks over 16 tokens.
family: VisionTransformer
width: 96
depth: 4
stride: 8
