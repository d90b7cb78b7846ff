# @package _global_
# Relapse under tamoxifen with and without radiotherapy (Fyles et al. 2004). Give the table as
# data.path: docs/studies-classical.md.
defaults:
  - override /analysis: [km, tree, markov]

data:
  example: null
  time: relapse_time
  event: relapse
  features: [pathsize, age, hgb, hist, hrlevel, nodediss]

analysis:
  km:
    by: arm
    times: [2, 4, 5, 8]
    horizon: 8
    wilcoxon: [age, pathsize, hgb]
  tree:
    by: arm
    criterion: deviance
    max_depth: 3
    prune: none
  markov:
    by: arm
    events: { relapse: relapse_time, death: death_time }
    times: [2, 4, 5, 10]
  lognormal_arms:
    _target_: survnets.analyses.distributions.DistributionsAnalysis
    by: arm
    families: [lognormal]
  rt_tam:
    _target_: survnets.analyses.cox.CoxAnalysis
    where: arm == RT+Tam
    formula: >-
      age + pathsize + nodediss + hrlevel + age:nodediss + nodediss:hrlevel + pathsize:hrlevel
    aft_families: [lognormal, exponential, weibull]
  tam:
    _target_: survnets.analyses.cox.CoxAnalysis
    where: arm == Tam
    formula: ${analysis.tam_lognormal.formula} + age:hgb
    aft_families: [exponential, weibull]
  # The study's lognormal model of this arm has one interaction fewer.
  tam_lognormal:
    _target_: survnets.analyses.cox.CoxAnalysis
    where: arm == Tam
    formula: >-
      age + hgb + pathsize + nodediss + hrlevel + age:pathsize + age:nodediss + hgb:nodediss
    aft_families: [lognormal]
