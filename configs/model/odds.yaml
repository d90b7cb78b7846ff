odds:
  _target_: survnets.models.ProportionalOdds
