sksurv_boosting:
  _target_: survnets.models.SksurvBoosting
