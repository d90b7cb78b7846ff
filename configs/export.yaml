defaults:
  - common/quiet
  - _self_
  - tracking: none

run: null # the folder that train wrote
models: null # model=NAME; by default the run's recommended one
output: null # by default a new folder under outputs/
