pycox_deepsurv:
  _target_: survnets.models.PycoxDeepSurv
