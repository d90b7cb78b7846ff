import os
import signal
import tempfile
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # parallel workers' threads would spin for cores
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)
os.environ.setdefault("PYCOX_DATA_DIR", f"{tempfile.gettempdir()}/survnets-tests-pycox")
# What tests embed stays out of the user's cache, while downloaded models stay in it.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
os.environ["XDG_CACHE_HOME"] = f"{tempfile.gettempdir()}/survnets-tests-cache"
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a table."""

    from survnets.data import Source  # only once the threads above are set

    def save_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source.build({"path": str(path), **options}).read()

    return save_and_read


@pytest.fixture(autouse=True)
def seeded_torch():
    """A module that a test makes has the same weights whichever tests ran before."""
    import torch  # only once the threads above are set

    torch.manual_seed(0)
