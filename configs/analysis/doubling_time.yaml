doubling_time:
  _target_: survnets.analyses.doubling_time.DoublingTimeAnalysis
