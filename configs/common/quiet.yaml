# @package _global_
# survnets writes its own folder and speaks for itself.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output}
    subdir: .
