cure:
  _target_: survnets.analyses.cure.CureAnalysis
