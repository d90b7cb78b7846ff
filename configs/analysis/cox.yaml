cox:
  _target_: survnets.analyses.cox.CoxAnalysis
