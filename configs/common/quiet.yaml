# @package _global_
# survnets writes its own folder and speaks for itself.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  # Both become the command's folder: output, or else what you give here, or else a new one.
  run:
    dir: .
  sweep:
    dir: .
