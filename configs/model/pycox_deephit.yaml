pycox_deephit:
  _target_: survnets.models.PycoxDeepHit
