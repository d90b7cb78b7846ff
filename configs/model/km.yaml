km:
  _target_: survnets.models.KaplanMeier
