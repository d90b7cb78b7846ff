# mlflow.db in the working folder, or wherever MLFLOW_TRACKING_URI points.
# The key experiment is by default MLFLOW_EXPERIMENT_NAME, or else survnets.
enabled: true
