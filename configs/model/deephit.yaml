deephit:
  _target_: survnets.models.DeepHit
