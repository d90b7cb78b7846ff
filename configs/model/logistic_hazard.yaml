logistic_hazard:
  _target_: survnets.models.LogisticHazard
