# dnnp reproduce fig4 hydra/launcher=slurm hydra.launcher.partition=NAME [hydra.launcher.gres=gpu:1]
defaults:
  - submitit_slurm

cpus_per_task: 2
mem_gb: 10
timeout_min: 60
# A job that is pre-empted, or runs out of time, is queued again and resumes from its last epoch.
max_num_timeout: 100
