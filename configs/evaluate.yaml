defaults:
  - common/quiet
  - _self_
  - data: null
  - tracking: mlflow

run: null # the folder that train wrote
predictions: null # in place of a run, a table of predictions that were made anywhere
data: {} # keys that are not given are as in training
models: null # model=NAME or a list; by default all that the run saved
times: null # where AUC, Brier and calibration are given; by default as in the run
baseline: true # the column of an existing score; true is the run's own, and null is none
by: true # the column of the report's subgroups, likewise
recalibrate: false # true updates the model on these rows, and output is then a run
report: true # false leaves out report.html
output: null # by default a new folder under outputs/
imports: [] # modules of yours that hold the run's backbones
