# mlflow.db in the working folder, or wherever MLFLOW_TRACKING_URI points. Key: experiment.
enabled: true
