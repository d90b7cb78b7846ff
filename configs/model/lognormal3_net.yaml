lognormal3_net:
  _target_: survnets.models.ParametricNet
  family: shifted_lognormal
