defaults:
  - common/quiet
  - _self_
  - data: gbsg2
  - analysis: km
  - tracking: mlflow
  - experiment: null

by: null # a column of groups
where: null # a row filter, as in: arm == Tam and age >= 65
seed: 0
output: null # by default a new folder under outputs/
