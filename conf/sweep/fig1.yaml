title: "Figure 1: predicting features from a sample of their weights"
draw: features
panels:
  - title: MLP
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp seed=0
    curves:
      nokernel: dict=nokernel
  - title: Convnet
    data: [cifar10]
    overrides: experiment=cifar_convnet seed=0
    curves:
      nokernel: dict=nokernel
  - title: RICA
    data: [cifar10]
    overrides: experiment=cifar_rica seed=0
    curves:
      nokernel: dict=nokernel
