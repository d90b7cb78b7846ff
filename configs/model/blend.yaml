blend:
  _target_: survnets.models.Blend
