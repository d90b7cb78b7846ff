# A section lists only what differs from the defaults of the class that it builds. The command line
# takes any of that class's settings, and a run's config.yaml spells them all out.
defaults:
  - common/quiet
  - _self_
  - data: gbsg2
  - model: [km, cox, rsf, deepsurv, deephit, blend]
  - search: none
  - cv: kfold
  - trainer: auto
  - tracking: mlflow
  - experiment: null

model: {} # each chosen model adds a section under its name
encoder: {} # how gaps are filled: survnets.data.Encoder
times: null # where survival, AUC, Brier and calibration are given; by default three round times
baseline: null # the column of an existing score, to compare the models with
by: null # the column of the report's subgroups
report: true # false leaves out report.html, and the time that it takes
stability: 0 # refits of the recommended model on bootstrap samples; 100 gives each risk a range
seed: 0
n_jobs: null # worker processes; by default one for each core, up to 8, and one for each GPU
scheduler: null # the address of a Dask scheduler, to work there instead
output: null # by default a new folder under outputs/
resume: null # the folder of a run that was stopped, or whose report failed
imports: [] # modules of yours that a resumed run may use
