rsf:
  _target_: survnets.models.RandomSurvivalForest
