defaults:
  - common/quiet
  - _self_
  - data: null
  - tracking: none

run: null # the folder that train wrote
data: {} # keys that are not given are as in training
models: null # model=NAME or a list; by default the run's recommended one
times: null # where survival is given; by default as in the run
explain: false # true writes each column's contribution to the risk
what_if: {} # other values of a column to predict for, as in what_if.arm=[A,B]
output: null # by default a new folder under outputs/
imports: [] # modules of yours that hold the run's backbones
