sksurv_rsf:
  _target_: survnets.models.SksurvForest
