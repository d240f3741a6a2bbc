# docs/sweeps.md describes this format.
title: "Figure 4: MLPs"
panels:
  - title: MLP
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.03,0.05,0.1,0.25,0.5,1 seed=0,1,2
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
    paper: true
    enlarge: [nokernel, SE-Emp, SE-Emp2, SE-AE]
    note: The paper's LowRank seems to count V alone; ours counts both factors.
    claims:
      - number: 1a
        says: At best, over 95% of the weights can be predicted with no drop in accuracy.
        paper: 1.82% with 4.5% learned, against 1.75%.
        subject: {curves: [SE-Emp, SE-Emp2, SE-AE], at: {frac: [0.05]}}
        relation: level with
        reference: {curves: [nokernel]}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      - number: 2a
        says: Fixing a well-made U beats learning both factors.
        paper: 1.79% against about 3.9%, though it sizes LowRank otherwise.
        subject: {curves: [SE-Emp], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [LowRank], at: {frac: [0.1]}}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      - number: 2b
        says: Kernel dictionaries beat random ones.
        paper: 1.79% against 2.51%, near 10% learned.
        subject: {curves: [SE-Emp], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [RandCon-RandCon, RandFixU-RandFixU], at: {frac: [0.1]}}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
  - title: Phone recognition
    data: [timit_sample, timit]
    overrides: experiment=timit_mlp frac=0.05,0.1,0.25,0.5 seed=0,1,2
    free: [frac]
    log_x: true
    y_label: Phone error rate
    curves:
      nokernel: dict=nokernel
      Emp-Emp, 1 column: dict=emp columns=1
      Emp-Emp, 5 columns: dict=emp columns=5
      Emp-Emp, 10 columns: dict=emp columns=10
    claims:
      - number: 3b
        says: More columns help, in phone recognition too.
        subject: {curves: ["Emp-Emp, 10 columns"], at: {frac: [0.05]}}
        relation: better than
        reference: {curves: ["Emp-Emp, 1 column"], at: {frac: [0.05]}}
        seeds: [10, 11, 12, 13, 14]
