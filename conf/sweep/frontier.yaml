# The controls take their best of 36 trials: see docs/beyond.md.
title: "Few parameters"
panels:
  - title: MLPs with SiLU units
    data: [mnist, mnist_5k]
    overrides: >-
      experiment=mnist_19k split=final seed=20,21,22,23,24
      frac=[0.0026,0.002,0.098],[0.0077,0.008,0.058],[0.0179,0.036,0.398]
    free: [frac, model.hidden]
    x: learned_params
    log_x: true
    log_y: true
    curves:
      ordinary: experiment=mnist_ordinary frac=1
      narrow: dict=narrow dict.output=narrow train=quick train.pretrain.epochs=0
      hashed: dict=hashed dict.output=hashed train=quick train.pretrain.epochs=0 seed=20,21,22
      SE-Emp: >-
        dict=se_kernel dict.output=rand_fix_u train=quick seed=0,1,2
        frac=[0.0077,0.008,0.058],[0.0128,0.022,0.198],[0.0408,0.08,0.798]
      edges: experiment=mnist_edges frac=0.0208 model.hidden=[576,80],[864,157],[1728,330]
      windows, 6,300: experiment=mnist_6k frac=[0.0128,0.027,0.097] seed=0,1,2
      windows, 12,500: experiment=mnist_12k frac=[0.0128,0.022,0.198] seed=0,1,2
      windows, 19,000: experiment=mnist_19k frac=[0.0179,0.036,0.398] seed=0,1,2
    tuned:
      ordinary: train.epochs=30 train.lr=0.0025 train.weight_decay=0.1
      narrow: train.epochs=30 train.lr=0.03 train.input_dropout=0.2
      hashed: train.epochs=30 train.lr=0.03 train.input_dropout=0.05
      SE-Emp: train.label_smoothing=0.1 train.input_dropout=0 train.aids.taper=false
    literature: true
    note: SE-Emp trains for 12 epochs, and the others for 30.
    claims:
      - number: 1c
        says: With edge dictionaries, a hundredth of the parameters loses nothing (our own question).
        subject: {curves: [edges], at: {model.hidden: [[864, 157]]}}
        relation: level with
        reference: {curves: [ordinary]}
        seeds: [20, 21, 22, 23, 24]
      - number: 1d
        says: They beat an ordinary network with as many learned parameters (our own question).
        subject: {curves: [edges], at: {model.hidden: [[864, 157]]}}
        relation: better than
        reference: {curves: [narrow], at: {frac: [[0.0077, 0.008, 0.058]]}}
        seeds: [20, 21, 22, 23, 24]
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
