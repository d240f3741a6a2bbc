panels:
  - title: Convnet
    data: [cifar10]
    overrides: experiment=cifar_convnet frac=0.125,0.25,0.5,0.75,1 seed=0,1,2
    free: [frac]
    curves:
      nokernel: dict=nokernel
      SE: dict=se_kernel
      nokernel, own rate: dict=nokernel
    tuned:
      nokernel, own rate: train.lr=0.001
    paper: true
