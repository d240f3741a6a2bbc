# A group's file lists what differs from the options' defaults. `dnnp run --show` prints everything.
defaults:
  - _self_
  - data: mnist
  - model: mlp
  - train: quick
  - dict: se_kernel
  - experiment: mnist_mlp
  - override hydra/launcher: joblib
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

frac: 0.1
columns: 10
seed: 0
split: validate  # tune: leave the test set unread. final: train on the validation data too.

device: auto
threads: null  # every core for one run, and one for each worker of a sweep
data_dir: ${oc.env:DNNP_DATA,null}  # null: the user's cache folder
results_dir: results
force: false
tensorboard: false

hydra:
  output_subdir: null
  job:
    name: dnnp
    chdir: false
  sweep:
    dir: .  # Hydra would make an empty, dated folder for each sweep
    subdir: .
