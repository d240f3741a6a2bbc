# Do we get the paper's numbers with its optimiser? And how much of its gaps between dictionaries comes from that?
title: "The authors' recipe and ours"
panels:
  - title: The authors' ridge recipe
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp train=sgd_2013_ridge frac=0.05,0.1,0.25 seed=10
    free: [frac]
    log_x: true
    log_y: true
    curves:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon-RandCon: dict=rand_con
      RandFixU-RandFixU: dict=rand_fix_u
      SE-Emp: dict=se_kernel
      SE-Emp2: dict=se_emp2
      SE-AE: dict=se_ae
    paper: distance
    note: The paper's LowRank seems to count V alone; ours counts both factors.
    claims:
      - number: 2c
        says: Fixing a well-made U beats learning both factors, under the authors' optimiser (train=sgd_2013_ridge).
        paper: 1.79% against about 3.9%, though it sizes LowRank otherwise.
        subject: {curves: [SE-Emp], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [LowRank], at: {frac: [0.1]}}
        seeds: [10, 11, 12]
      - number: 2d
        says: Kernel dictionaries beat random connections, under the authors' optimiser (train=sgd_2013_ridge).
        paper: 1.79% against 3.24%.
        subject: {curves: [SE-Emp], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [RandCon-RandCon], at: {frac: [0.1]}}
        seeds: [10, 11, 12]
  - title: Recipes, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=10,11,12
    curves:
      our recipe: train=quick seed=0,1,2
      the authors' ridge recipe: train=sgd_2013_ridge
    categories:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon: dict=rand_con
      RandFixU: dict=rand_fix_u
      SE-Emp: dict=se_kernel
      SE-Emp2: dict=se_emp2
      SE-AE: dict=se_ae
    log_y: true
    paper: true
  - title: Their two recipes, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=10
    curves:
      their sweep's recipe: train=sgd_2013
      the authors' ridge recipe: train=sgd_2013_ridge
    categories:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      SE-Emp: dict=se_kernel
    log_y: true
    paper: true
    note: The recipes are as we read the authors' code.
