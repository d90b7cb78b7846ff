"""Writing runs to MLflow, and serving its pages: the only layer that imports it."""

import os

# MLflow reads these on import, here and in every child process.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
