# @package _global_
# A three-parameter lognormal against Kaplan-Meier, on Krall's myeloma patients. Give their table as
# data.path: docs/studies-distributions.md.
defaults:
  - override /analysis: distributions

data:
  example: null

analysis:
  # As the study did: the deaths alone.
  distributions:
    where: event == 1
    show: shifted_lognormal
  with_censored:
    _target_: survnets.analyses.distributions.DistributionsAnalysis
    families: [shifted_lognormal, lognormal, shifted_weibull, weibull]
    show: shifted_lognormal
    n_bootstrap: 999
  by_sex:
    _target_: survnets.analyses.km.KaplanMeierAnalysis
    where: event == 1
    by: sex
