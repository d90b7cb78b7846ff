cure_net:
  _target_: survnets.models.ParametricNet
  family: cure_weibull
