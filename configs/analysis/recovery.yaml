recovery:
  _target_: survnets.analyses.recovery.RecoveryAnalysis
