hazard_net:
  _target_: survnets.models.HazardNet
