# docs/sweeps.md describes this format.
panels:
  - title: MLP
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.03,0.05,0.1,0.15,0.25,0.5,0.75,1 seed=0,1,2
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
      LowRank, lower rate: dict=low_rank
    tuned:
      LowRank, lower rate: train.lr=0.002
    paper: true
    note: The paper's LowRank seems to count V alone; ours counts both factors.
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
