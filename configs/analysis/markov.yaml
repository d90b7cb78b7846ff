markov:
  _target_: survnets.analyses.markov.MarkovAnalysis
