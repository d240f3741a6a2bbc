defaults: [resnet, _self_]

name: vit
lr: 0.003
