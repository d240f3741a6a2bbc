# A narrow network has the width at which it learns about as many parameters as a predicted one.
# Each curve takes its best trial in search.yaml.
title: "ResNets and transformers"
panels:
  - title: ResNet-20, strided
    data: [cifar10]
    overrides: experiment=cifar_resnet seed=10,11,12
    free: [frac, model.width]
    x: learned_params
    log_x: true
    curves:
      ordinary, at three widths: dict=whitened_joint model.width=21,32,64
      predicted: dict=emp_joint frac=0.1,0.25
      LowRank: dict=low_rank frac=0.1,0.25
    tuned:
      ordinary, at three widths: train.lr=0.01 train.aids.whiten=0.5
      LowRank: train.lr=0.02
    note: "A short run: 8 epochs. The predicted networks learn 10% and 25% of the widest one's weights."
    claims:
      - number: 9a
        says: A ResNet loses almost nothing with 25% of its weights learned (our own question).
        subject: {curves: [predicted], at: {frac: [0.25]}}
        relation: level with
        reference: {curves: ["ordinary, at three widths"], at: {model.width: [64]}}
        seeds: [10, 11, 12]
      - number: 9b
        says: The ResNet beats a narrow one with as many learned parameters (our own question).
        subject: {curves: [predicted], at: {frac: [0.25]}}
        relation: better than
        reference: {curves: ["ordinary, at three widths"], at: {model.width: [32]}}
        seeds: [10, 11, 12]
      - number: 9c
        says: The ResNet does so with 10% learned (our own question).
        subject: {curves: [predicted], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: ["ordinary, at three widths"], at: {model.width: [21]}}
        seeds: [10, 11, 12]
      - number: 9d
        says: With 10% learned, the ResNet beats learning both factors (our own question).
        subject: {curves: [predicted], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [LowRank], at: {frac: [0.1]}}
        seeds: [20, 21, 22, 23, 24, 25]
  - title: Vision transformer
    data: [cifar10]
    overrides: experiment=cifar_vit seed=10,11,12
    free: [frac, model.width]
    x: learned_params
    log_x: true
    curves:
      narrow: dict=whitened_joint model.width=31,48
      predicted: dict=emp_joint frac=0.1,0.25
      LowRank: dict=low_rank frac=0.1,0.25
      ordinary: dict=whitened_joint
    tuned:
      narrow: train.lr=0.003
      ordinary: train.lr=0.003 train.aids.whiten=0.5
    note: "A short run: 8 epochs. The predicted networks learn 10% and 25% of the widest one's weights."
    claims:
      - number: 9e
        says: A transformer loses almost nothing with 25% of its weights learned (our own question).
        subject: {curves: [predicted], at: {frac: [0.25]}}
        relation: level with
        reference: {curves: [ordinary]}
        seeds: [20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]
      - number: 9f
        says: The transformer beats a narrow one with as many learned parameters (our own question).
        subject: {curves: [predicted], at: {frac: [0.25]}}
        relation: better than
        reference: {curves: [narrow], at: {model.width: [48]}}
        seeds: [10, 11, 12]
      - number: 9g
        says: The transformer does so with 10% learned (our own question).
        subject: {curves: [predicted], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [narrow], at: {model.width: [31]}}
        seeds: [10, 11, 12]
      - number: 9h
        says: With 10% learned, the transformer beats learning both factors (our own question).
        subject: {curves: [predicted], at: {frac: [0.1]}}
        relation: better than
        reference: {curves: [LowRank], at: {frac: [0.1]}}
        seeds: [10, 11, 12]
