# @package _global_
# The cure and generalized gamma models of the tamoxifen study. Give the table as data.path:
# docs/studies-classical.md.
defaults:
  - override /analysis: [cure, aft]

data:
  example: null
  time: relapse_time
  event: relapse
  features: [age, pathsize]

by: arm

analysis:
  aft:
    families: [gengamma, lognormal, weibull]
  cure_latency:
    _target_: survnets.analyses.cure.CureAnalysis
    formula: .
  cure_both:
    _target_: survnets.analyses.cure.CureAnalysis
    formula: .
    cure_formula: .
