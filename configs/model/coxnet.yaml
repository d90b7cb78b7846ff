coxnet:
  _target_: survnets.models.CoxNet
