defaults: [local, _self_]

name: edges
lr: 0.02
label_smoothing: 0.03
