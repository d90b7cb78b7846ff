parametric:
  _target_: survnets.models.Parametric
