# The paper's untested claim: that prediction works alongside rectified units, maxout and dropout.
title: "Units, dropout, pre-training and columns"
panels:
  - title: Units and dropout
    data: [mnist, mnist_5k]
    # Maxout cannot be pre-trained, so nothing in this panel is.
    overrides: experiment=mnist_mlp frac=0.1 train.pretrain.epochs=0 seed=10,11,12
    curves:
      ordinary: dict=nokernel
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      sigmoid: model.unit=sigmoid
      sigmoid, dropout: model.unit=sigmoid train.dropout=0.2
      ReLU: model.unit=relu
      ReLU, dropout: model.unit=relu train.dropout=0.2
      maxout: model.unit=maxout
      maxout, dropout: model.unit=maxout train.dropout=0.2
    note: No pre-training. Dropout is 0.2, on the hidden units; every network also has the recipe's input dropout.
    claims:
      - number: 6a
        says: The method works alongside dropout (the paper does not test this).
        subject: {curves: ["SE-Emp, 10% learned"], category: "sigmoid, dropout"}
        relation: level with
        reference: {curves: [ordinary], category: "sigmoid, dropout"}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      - number: 6b
        says: The method works alongside rectified units (the paper does not test this).
        subject: {curves: ["SE-Emp, 10% learned"], category: ReLU}
        relation: level with
        reference: {curves: [ordinary], category: ReLU}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      - number: 6c
        says: The method works alongside maxout (the paper does not test this).
        subject: {curves: ["SE-Emp, 10% learned"], category: maxout}
        relation: level with
        reference: {curves: [ordinary], category: maxout}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
  - title: Pre-training
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=10,11,12
    x_label: Epochs of pre-training a layer (sigmoid units)
    curves:
      ordinary: dict=nokernel
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      "0": train.pretrain.epochs=0
      "1": train.pretrain.epochs=1
  - title: Columns
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=10,11,12
    x_label: Columns of the predicted layers (sigmoid units)
    curves:
      ordinary: dict=nokernel
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      1 column: columns=1
      5 columns: columns=5
      10 columns: columns=10
      50 columns: columns=50
    claims:
      - number: 3a
        says: More columns help, at no cost in learned parameters.
        subject: {curves: ["SE-Emp, 10% learned"], category: 10 columns}
        relation: better than
        reference: {curves: ["SE-Emp, 10% learned"], category: 1 column}
        seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
