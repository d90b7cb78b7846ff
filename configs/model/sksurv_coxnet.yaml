sksurv_coxnet:
  _target_: survnets.models.SksurvCoxnet
