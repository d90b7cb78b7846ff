parametric_net:
  _target_: survnets.models.ParametricNet
