deepsurv:
  _target_: survnets.models.DeepSurv
