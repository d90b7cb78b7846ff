mixture:
  _target_: survnets.analyses.mixture.MixtureAnalysis
