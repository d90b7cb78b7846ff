km:
  _target_: survnets.analyses.km.KaplanMeierAnalysis
