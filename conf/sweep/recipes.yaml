# How much of the paper's gaps between dictionaries comes from its optimiser?
title: "The authors' recipe and ours"
panels:
  - title: MLP, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=0,1,2
    curves:
      our recipe: train=quick
      the authors' sweep: train=sgd_2013 seed=0
      the authors' ridge recipe: train=sgd_2013_ridge
    categories:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon: dict=rand_con
      SE-Emp: dict=se_kernel
    log_y: true
    paper: true
    note: The authors' recipes are as we read their code, and have one published seed. The paper's LowRank is sized otherwise, and not shown.
    claims:
      - number: 2c
        says: Fixing a well-made U beats learning both factors, under the authors' optimiser (train=sgd_2013_ridge).
        paper: 1.79% against about 3.9%, though it sizes LowRank otherwise.
        subject: {curves: [the authors' ridge recipe], category: SE-Emp}
        relation: better than
        reference: {curves: [the authors' ridge recipe], category: LowRank}
      - number: 2d
        says: Kernel dictionaries beat random connections, under the authors' optimiser (train=sgd_2013_ridge).
        paper: 1.79% against 3.24%.
        subject: {curves: [the authors' ridge recipe], category: SE-Emp}
        relation: better than
        reference: {curves: [the authors' ridge recipe], category: RandCon}
