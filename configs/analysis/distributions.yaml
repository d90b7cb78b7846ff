distributions:
  _target_: survnets.analyses.distributions.DistributionsAnalysis
