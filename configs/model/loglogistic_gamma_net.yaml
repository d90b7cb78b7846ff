loglogistic_gamma_net:
  _target_: survnets.models.ParametricNet
  family: loglogistic+gamma
