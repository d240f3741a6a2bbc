defaults: [local, _self_]

name: edges
epochs: 20
lr: 0.02
label_smoothing: 0.03
