import shutil

import pytest

from survnets.cli.main import main
from survnets.tracking.store import open_experiment


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Copying a store is much quicker than making one."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def survnets(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return captured.out + captured.err

    return run


@pytest.fixture
def mlflow_runs(tmp_path, empty_store):
    """The client of the working folder's store, and a function that lists its runs."""
    shutil.copy(empty_store, tmp_path / "mlflow.db")
    client, experiment = open_experiment(f"sqlite:///{tmp_path / 'mlflow.db'}", "survnets")
    return client, lambda query="": client.search_runs([experiment], query)
