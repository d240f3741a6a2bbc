title: "Figure 5: the convnet"
panels:
  - title: Convnet
    data: [cifar10]
    overrides: experiment=cifar_convnet frac=0.125,0.25,0.5,0.75,1 seed=10,11,12
    free: [frac]
    curves:
      nokernel: dict=whitened
      SE: dict=se_kernel
      nokernel, not whitened: dict=nokernel seed=0,1,2
    paper: true
    claims:
      - number: 4a
        says: The convnet loses almost nothing with 25% of its weights learned, against all of them.
        paper: 26.3% against 24.8%.
        subject: {curves: [SE], at: {frac: [0.25]}}
        relation: level with
        reference: {curves: [SE], at: {frac: [1]}}
        seeds: [10, 11, 12, 13, 14]
      - number: 4b
        says: The same, against an ordinary convnet.
        subject: {curves: [SE], at: {frac: [0.25]}}
        relation: level with
        reference: {curves: [nokernel]}
        seeds: [10, 11, 12, 13, 14]
