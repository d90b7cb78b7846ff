"""The command line: the only layer that imports Hydra or MLflow."""
