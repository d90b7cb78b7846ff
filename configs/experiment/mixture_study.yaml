# @package _global_
# Two-component mixtures on the aml data, and their recovery study. Give the table as data.path:
# docs/studies-distributions.md.
defaults:
  - override /analysis: mixture

data:
  example: null

# The study's pairs are read as (shape, rate) for a gamma, and (shape, scale) for the loglogistic.
analysis:
  gamma_gamma_recovery:
    _target_: survnets.analyses.recovery.RecoveryAnalysis
    family: gamma+gamma
    truth: {shape_1: 40, scale_1: 0.05, shape_2: 6, scale_2: 1, weight_1: 0.5}
  loglogistic_gamma_recovery:
    _target_: survnets.analyses.recovery.RecoveryAnalysis
    family: loglogistic+gamma
    truth: {shape_1: 10, scale_1: 4, shape_2: 2, scale_2: 10, weight_1: 0.5}
