fine_gray:
  _target_: survnets.models.FineGray
