cox:
  _target_: survnets.models.CoxPH
