# A schedule of the usual length, for a GPU. We have not run it to its end, or tuned it.
defaults: [vit, _self_]

name: vit_full
epochs: 200
dense_epochs: 10
refresh: 20
crop: 4
