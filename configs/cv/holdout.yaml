# One 70/15/15 split. Keys: validation and test, as shares of the rows.
holdout: true
