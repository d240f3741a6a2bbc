defaults: [resnet, _self_]

name: vit
lr: {ordinary: 0.0015, at_most: 0.003}
