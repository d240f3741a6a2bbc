# How much of the paper's gaps between dictionaries comes from its optimiser?
title: "The authors' recipe and ours"
panels:
  - title: MLP, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=0,1,2
    curves:
      our recipe: train=quick
      the authors' recipe: train=sgd_2013
    categories:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon: dict=rand_con
      SE-Emp: dict=se_kernel
    paper: true
    note: Ours is train=quick, and theirs train=sgd_2013. The paper has no LowRank point of this size.
    claims:
      - number: 2c
        says: Fixing a well-made U beats learning both factors, under the authors' recipe.
        paper: 1.79% against about 3.9%.
        subject: {curves: ["the authors' recipe"], category: SE-Emp}
        relation: better than
        reference: {curves: ["the authors' recipe"], category: LowRank}
      - number: 2d
        says: Kernel dictionaries beat random connections, under the authors' recipe.
        paper: 1.79% against 3.24%.
        subject: {curves: ["the authors' recipe"], category: SE-Emp}
        relation: better than
        reference: {curves: ["the authors' recipe"], category: RandCon}
