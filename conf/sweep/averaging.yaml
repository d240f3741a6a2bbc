title: "Averaging"
panels:
  - title: MLP
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=10,11,12
    curves:
      narrow: dict=narrow
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      one network: ""
      SWAG: train.swag.epochs=4
      ensemble of three: train.ensemble=3
    note: SWAG trains for 16 epochs in place of 12, and ten samples vote. The narrow network learns as many parameters.
    claims:
      - number: 8a
        says: Averaging over a Gaussian posterior of V beats one network (our own question).
        subject: {curves: ["SE-Emp, 10% learned"], category: SWAG}
        relation: better than
        reference: {curves: ["SE-Emp, 10% learned"], category: one network}
        seeds: [20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43]
