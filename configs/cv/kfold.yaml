# Stratified 5-fold cross-validation. Keys: folds, repeats, or column.
holdout: false
