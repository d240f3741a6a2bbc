# Every curve gets the same trials, on seeds that no figure uses, with the test set unread.
# A curve of Figure 4 leaves the shared recipe for its best trial if that is better by over 0.1 points.
title: "The search for each curve's settings"
panels:
  - title: MLP, 10% learned
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 split=tune seed=100,101,102
    curves:
      nokernel: dict=nokernel
      LowRank: dict=low_rank
      RandCon-RandCon: dict=rand_con
      RandFixU-RandFixU: dict=rand_fix_u
      SE-Emp: dict=se_kernel
    categories:
      shared recipe: ""
      no dropout: train.input_dropout=0
      dropout of 0.3: train.input_dropout=0.3
      half the rate: train.lr=0.005
      twice the rate: train.lr=0.02
      sparser, smoother: train.sigmoid_bias=-5 train.label_smoothing=0.1
    note: The dropout is on the inputs.
  - title: Local dictionaries, 97% predicted
    data: [mnist, mnist_5k]
    overrides: split=tune seed=100,101
    curves:
      ordinary: experiment=mnist_sigmoid_ordinary
      local: experiment=mnist_sigmoid_19k
    categories:
      own recipe: ""
      as in Figure 4: train.sigmoid_bias=-3 train.label_smoothing=0.03
    note: The second trial has Figure 4's first biases and label smoothing.
  - title: Convnet, 3 epochs
    data: [cifar10]
    overrides: experiment=cifar_convnet frac=0.25 train.epochs=3 split=tune seed=100
    curves:
      nokernel: dict=whitened
      SE, 25% learned: dict=se_kernel
      nokernel, not whitened: dict=nokernel
    categories:
      "0.001": train.lr=0.001
      "0.003": train.lr=0.003
    x_label: Learning rate
    note: Figure 5 trains for 12 epochs.
  - title: ResNet, short runs
    data: [cifar10]
    overrides: experiment=cifar_resnet frac=0.1 train.epochs=3 train.refresh=1 data.limit=22000 split=tune seed=100
    curves:
      ordinary: dict=whitened_joint
      predicted, 10% learned: dict=emp_joint
      narrow: dict=whitened_joint model.width=21
      LowRank: dict=low_rank
    categories:
      rate 0.005: train.lr=0.005
      rate 0.01: train.lr=0.01
      rate 0.02: train.lr=0.02
      half whitened: train.lr=0.01 train.aids.whiten=0.5
    note: Three epochs, on half the images. The last trial has the middle rate.
  - title: Transformer, short runs
    data: [cifar10]
    overrides: experiment=cifar_vit frac=0.1 train.epochs=3 train.refresh=1 data.limit=22000 split=tune seed=100
    curves:
      ordinary: dict=whitened_joint
      predicted, 10% learned: dict=emp_joint
      narrow: dict=whitened_joint model.width=31
      LowRank: dict=low_rank
    categories:
      rate 0.0015: train.lr=0.0015
      rate 0.003: train.lr=0.003
      rate 0.006: train.lr=0.006
      half whitened: train.lr=0.003 train.aids.whiten=0.5
    note: Three epochs, on half the images. The last trial has the middle rate.
