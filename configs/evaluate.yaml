defaults:
  - common/quiet
  - _self_
  - data: null
  - tracking: mlflow

run: null # the folder that train wrote
data: {} # keys that are not given are as in training
models: null # model=NAME or a list; by default all that the run saved
times: null # where AUC and Brier are quoted; by default as in the run
output: null # by default a new folder under outputs/
