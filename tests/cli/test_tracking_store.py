"""The store in awkward places, and servers that fall silent."""

import errno
import os
import shutil
import socket
import threading
from pathlib import Path

import pytest

from survnets.errors import SurvnetsWarning
from survnets.runs.epochs import following_epochs
from survnets.study.units import Unit
from survnets.tracking.store import open_experiment, open_store, tracking_uri
from survnets.tracking.tracker import Tracking, tracked
from survnets.workspace import EPOCHS_FILE


def track(name="command", **keys):
    with tracked(Tracking.build(keys), name, {"name": name}, "hash") as tracker:
        assert tracker.client
        return tracker.root


def config_of(run):
    location = open_store(tracking_uri()).get_run(run).info.artifact_uri
    assert location == (Path.cwd() / "mlruns" / run / "artifacts").as_uri()
    return Path("mlruns", run, "artifacts", "config.yaml").read_text()


@pytest.fixture
def project(tmp_path, empty_store, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    shutil.copy(empty_store, folder / "mlflow.db")
    monkeypatch.chdir(folder)
    return folder


def test_a_new_store_needs_no_hard_link_and_no_plain_folder_name(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    folder = tmp_path / "Études 100%20 #1"
    folder.mkdir()
    monkeypatch.chdir(folder)
    assert config_of(track()) == "name: command\n"
    assert list(tmp_path.iterdir()) == [folder]
    assert list(tmp_path.rglob("*.db")) == [folder / "mlflow.db"]


def test_a_space_is_not_escaped_since_some_versions_would_keep_the_escape(project):
    assert tracking_uri().endswith("/my project/mlflow.db")


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_files_follow_their_folder(project, tmp_path, monkeypatch, how):
    before = track("before")
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(how(project, tmp_path / "new name"))
    after = track("after")
    assert [config_of(before), config_of(after)] == ["name: before\n", "name: after\n"]
    assert not (project / "mlruns" / after).exists()
    assert project.exists() == (how is shutil.copytree)


def test_files_that_the_user_keeps_elsewhere_stay_there(project, tmp_path):
    elsewhere = tmp_path / "large disk" / "mlruns"
    open_store(tracking_uri()).create_experiment("own", elsewhere.as_uri())
    runs = {track(experiment="own"), track(experiment="own")}
    assert {path.name for path in elsewhere.iterdir()} == runs


def test_the_experiment_is_that_of_the_key_or_else_of_the_variable(project, monkeypatch):
    runs = [track()]
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from the shell")
    runs += [track(), track(experiment="from the key")]
    client = open_store(tracking_uri())
    names = [client.get_experiment(client.get_run(run).info.experiment_id).name for run in runs]
    assert names == ["survnets", "from the shell", "from the key"]


@pytest.fixture
def silent_server(monkeypatch):
    """A socket that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_a_silent_server_is_waited_for_twice_and_briefly(silent_server, monkeypatch):
    waits, set_timeout = [], socket.socket.settimeout

    def hurried(connection, seconds):
        waits.append(seconds)
        set_timeout(connection, 0.1)

    monkeypatch.setattr(socket.socket, "settimeout", hurried)
    with pytest.warns(SurvnetsWarning, match="tracking failed") as warnings:  # noqa: SIM117
        with tracked(Tracking(), "command", {}, "hash") as tracker:
            tracker.log(tracker.root, {"alpha": 1})
    assert len(warnings) == 1
    assert set(waits) == {5}
    assert "MLFLOW_HTTP_REQUEST_TIMEOUT" not in os.environ

    set_timeout(silent_server, 0)
    for _ in range(2):
        silent_server.accept()[0].close()
    with pytest.raises(BlockingIOError):
        silent_server.accept()


def test_ctrl_c_does_not_wait_for_a_server_that_fell_silent(tmp_path, empty_store, monkeypatch):
    """The server is a store whose closing of a run returns only when the test lets it."""
    store = f"sqlite:///{shutil.copy(empty_store, tmp_path)}"
    client, experiment = open_experiment(store, "survnets")
    asked, released, answered = threading.Event(), threading.Event(), threading.Event()

    def silent(*_):
        asked.set()
        released.wait(60)
        answered.set()

    monkeypatch.setattr(client, "set_terminated", silent)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1")
    monkeypatch.setattr(
        "survnets.tracking.tracker.open_experiment", lambda *_: (client, experiment)
    )
    with pytest.raises(KeyboardInterrupt), tracked(Tracking(), "command", {}, "hash"):
        raise KeyboardInterrupt
    assert asked.wait(60)
    assert not answered.is_set()
    released.set()


def test_ctrl_c_does_not_wait_for_epochs_that_are_being_sent(tmp_path, monkeypatch):
    asked, released, answered = threading.Event(), threading.Event(), threading.Event()

    def silent(*_):
        asked.set()
        released.wait(60)
        answered.set()

    def interrupt_once_asked():
        asked.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr("survnets.runs.epochs._SECONDS_BETWEEN_LOOKS", 0.01)
    (tmp_path / EPOCHS_FILE).write_text('{"epoch": 1}\n')
    unit = Unit("net", None, None, folder=tmp_path)
    with pytest.raises(KeyboardInterrupt), following_epochs([unit], silent):
        interrupt_once_asked()
    assert asked.is_set()
    assert not answered.is_set()
    released.set()
