import os
import signal
import tempfile

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # parallel workers' threads would spin for cores
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.setdefault("PYCOX_DATA_DIR", f"{tempfile.gettempdir()}/survnets-tests-pycox")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")
