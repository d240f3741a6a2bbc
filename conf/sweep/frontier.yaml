# The four curves share their layers' learned counts (6,300, 12,500 and 41,000 in all) and their epochs.
title: "Beyond the paper"
panels:
  - title: MLP with SiLU units
    data: [mnist, mnist_5k]
    overrides: >-
      experiment=mnist_19k split=final seed=0,1,2
      frac=[0.0077,0.008,0.058],[0.0128,0.022,0.198],[0.0408,0.08,0.798]
    free: [frac]
    x: learned_params
    log_x: true
    log_y: true
    curves:
      ordinary: experiment=mnist_ordinary frac=1
      narrow: dict=narrow dict.output=narrow train=quick train.epochs=12 train.pretrain.epochs=0 train.lr=0.03
      hashed: dict=hashed dict.output=hashed train=quick train.epochs=12 train.pretrain.epochs=0 train.lr=0.01
      SE-Emp: dict=se_kernel dict.output=rand_fix_u train=quick train.epochs=12
      local: dict=local_all train.epochs=12
      local and tuned for 6k: experiment=mnist_6k frac=[0.0128,0.027,0.097]
      local and tuned for 12k: experiment=mnist_12k frac=[0.0128,0.022,0.198]
      local and tuned for 19k: experiment=mnist_19k frac=[0.0179,0.036,0.398]
    tuned:
      narrow: train.label_smoothing=0.1 train.input_dropout=0
      hashed: train.label_smoothing=0.1 train.input_dropout=0
      SE-Emp: train.label_smoothing=0.1 train.input_dropout=0 train.aids.taper=false
    literature: true
    note: "Epochs: 12 for the curves, 20 for the ordinary network, 30 for the tuned points."
  - title: The paper's sigmoid MLP
    data: [mnist, mnist_5k]
    overrides: split=final seed=10,11,12
    x: learned_params
    log_x: true
    curves:
      ordinary: experiment=mnist_sigmoid_ordinary
      local: experiment=mnist_sigmoid_19k
    literature: true
    claims:
      - number: 1b
        says: Over 95% of the weights can be predicted with no drop, with our local dictionaries in place of the paper's.
        subject: {curves: [local]}
        relation: level with
        reference: {curves: [ordinary]}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
