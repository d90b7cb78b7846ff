mtlr:
  _target_: survnets.models.MTLR
