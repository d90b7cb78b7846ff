defaults:
  - common/quiet
  - _self_
  - data: null

run: null # the folder that train wrote
data: {} # keys that are not given are as in training
models: null # model=NAME or a list; by default the run's recommended one
times: null # where survival is given; by default as in the run
output: null # by default a new folder under outputs/
imports: [] # modules of yours that hold the run's backbones
