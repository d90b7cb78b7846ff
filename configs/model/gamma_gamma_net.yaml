gamma_gamma_net:
  _target_: survnets.models.ParametricNet
  family: gamma+gamma
