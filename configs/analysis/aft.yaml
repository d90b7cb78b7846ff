aft:
  _target_: survnets.analyses.aft.AftAnalysis
