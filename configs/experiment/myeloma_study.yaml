# @package _global_
# Four models at the settings of a study of elderly myeloma patients, on any data: docs/studies.md.
defaults:
  - override /model: [cox, rsf, deepsurv, deephit]

encoder:
  numbers: mean # encoder.group_by=COLUMN makes it the mean of the patient's group
  categories: hot_deck

model:
  rsf:
    n_estimators: 1000
    bootstrap: true
    max_samples: 1.0
  deepsurv:
    hidden_layer_sizes: [32, 32, 32]
    activation: relu
    batch_norm: true
    dropout: 0.4
    learning_rate: 0.003
    weight_decay: 0
  deephit:
    hidden_layer_sizes: [32, 32, 60]
    activation: relu
    batch_norm: true
    dropout: 0.4
    learning_rate: 0.0002
    weight_decay: 0
    alpha: 0.1
    sigma: 0.3
    n_bins: 60
    spacing: equal
