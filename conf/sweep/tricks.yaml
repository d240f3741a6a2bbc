# The paper's untested claim: that prediction works alongside rectified units, maxout and dropout.
panels:
  - title: Units and dropout
    data: [mnist, mnist_5k]
    # Maxout cannot be pre-trained, so nothing in this panel is.
    overrides: experiment=mnist_mlp frac=0.1 train.pretrain.epochs=0 seed=0,1,2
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
    note: No pre-training. Dropout is 0.2, on the hidden units.
  - title: Pre-training
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=0,1,2
    x_label: Epochs of pre-training a layer (sigmoid units)
    curves:
      ordinary: dict=nokernel
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      "0": train.pretrain.epochs=0
      "1": train.pretrain.epochs=1
  - title: Columns
    data: [mnist, mnist_5k]
    overrides: experiment=mnist_mlp frac=0.1 seed=0,1,2
    x_label: Columns in each layer (sigmoid units)
    curves:
      SE-Emp, 10% learned: dict=se_kernel
    categories:
      "1": columns=1
      "5": columns=5
      "10": columns=10
      "50": columns=50
