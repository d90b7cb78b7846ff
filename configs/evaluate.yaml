defaults:
  - common/quiet
  - _self_
  - data: null
  - tracking: mlflow

run: null # the folder that train wrote
data: {} # keys that are not given are as in training
models: null # model=NAME or a list; by default all that the run saved
times: null # where AUC, Brier and calibration are given; by default as in the run
baseline: null # the column of an existing score; by default as in the run
by: null # the column of the report's subgroups; by default as in the run
report: true # false leaves out report.html
output: null # by default a new folder under outputs/
