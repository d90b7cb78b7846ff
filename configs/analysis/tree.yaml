tree:
  _target_: survnets.analyses.tree.TreeAnalysis
