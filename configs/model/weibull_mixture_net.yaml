weibull_mixture_net:
  _target_: survnets.models.ParametricNet
  family: weibull+weibull
