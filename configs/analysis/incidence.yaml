incidence:
  _target_: survnets.analyses.incidence.IncidenceAnalysis
