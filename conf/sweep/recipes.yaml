# How much of the paper's gaps between dictionaries comes from its optimiser?
panels:
  - title: MLP, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=0,1,2
    curves:
      ours (quick): train=quick
      the authors' (sgd_2013): train=sgd_2013
    categories:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon: dict=rand_con
      SE-Emp: dict=se_kernel
