"""Where units of work go: faked cards on this machine, and a Dask cluster on the loopback."""

import os
import socket
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster

from survnets import Run, SurvnetsError, compare, simulate, train
from survnets.data import Source
from survnets.models import Blend, CoxPH, DeepSurv, KaplanMeier, Search
from survnets.nn.device import visible_cards
from survnets.runs.listener import Listener
from survnets.study import cluster, units
from survnets.study.cards import workers_for
from survnets.study.devices import training_device
from survnets.study.units import Unit
from tests.support import HARD_INPUTS

DATA = simulate(80, 5)
PLAIN = Source(path=HARD_INPUTS / "plain.csv")
QUICK = {"cv": 2, "report": False, "tracking": False, "output": "run"}


@pytest.fixture(autouse=True)
def apart(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def fake_cards(monkeypatch, n_cards):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: n_cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: n_cards)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Fake")


def noting_where(base):
    """A model that asks for a GPU if told to, and notes its process and the cards that it sees."""

    class Noting(base):
        accelerator: str = "cpu"
        can_be_saved = False

        def _fit(self, cohort):
            card = os.environ.get("CUDA_VISIBLE_DEVICES")
            Path(f"{self.accelerator} {card} {os.getpid()}").touch()
            super()._fit(cohort)

    return Noting


def places(accelerator):
    return [path.name.split()[1:] for path in Path().glob(f"{accelerator} *")]


@pytest.mark.slow
def test_networks_get_a_process_on_each_card_and_the_rest_get_the_cores(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    fake_cards(monkeypatch, 2)
    monkeypatch.setattr("survnets.study.workers.cpu_count", lambda: 2)
    noting = noting_where(CoxPH)

    spread = train({"net": noting(accelerator="auto"), "cox": noting(alpha=3)}, PLAIN, **QUICK)

    assert sorted(card for card, _ in places("auto")) == ["3", "5"]
    assert len(places("cpu")) == 2
    assert len({process for _, process in places("auto") + places("cpu")}) == 4
    models = {"net": CoxPH(), "cox": CoxPH(alpha=3)}
    alone = train(models, PLAIN, n_jobs=1, **QUICK | {"output": "alone"})
    assert spread.summary().equals(alone.summary())


def lanes(model, cards=("0", "1"), n_jobs=3):
    """The cards of the workers that may take the model."""
    workers = workers_for([[Unit("a", model, None)]], DATA.X, cards, n_jobs)
    return [worker.card for worker in workers if worker.queue]


def test_which_workers_take_which_model():
    on_cards, on_cores = ["0", "1"], ["0", "1", "0"]
    assert lanes(DeepSurv()) == lanes(Search(DeepSurv())) == on_cards
    assert lanes(DeepSurv(), cards="0123", n_jobs=2) == on_cards
    assert lanes(CoxPH()) == lanes(DeepSurv(accelerator="cpu")) == on_cores
    assert lanes(DeepSurv(trainer={"accelerator": "cpu"})) == on_cores
    assert lanes(DeepSurv(trainer={"devices": 2})) == [None]
    assert lanes(Blend()) == on_cores
    for heavy in (Search(DeepSurv()), DeepSurv(backbone=torch.nn.Linear(5, 2))):
        assert lanes(Blend(members={"cox": CoxPH(), "net": heavy})) == on_cards


def test_a_device_is_named_by_its_number_on_the_machine(monkeypatch):
    fake_cards(monkeypatch, 3)
    assert visible_cards() == ["0", "1", "2"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    assert training_device(DeepSurv()) == training_device(Blend()) == "cuda:5 (Fake)"
    assert training_device(DeepSurv(accelerator="cpu")) == training_device(CoxPH()) == "cpu"
    assert training_device(DeepSurv(trainer={"devices": 2})) == "cuda (devices=2)"


def test_a_run_records_each_fits_device_also_across_a_stop(monkeypatch):
    class StopAfterOne(Listener):
        def progress(self, results, units):
            yield next(iter(results))
            raise KeyboardInterrupt

    models = {"net": noting_where(KaplanMeier)(accelerator="auto"), "km": KaplanMeier()}
    fake_cards(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="has stopped"):
        train(models, PLAIN, n_jobs=1, listener=StopAfterOne(), **QUICK)
    fake_cards(monkeypatch, 0)
    train(models, PLAIN, n_jobs=1, resume="run", **QUICK)

    assert Run.open("run").devices == {
        "net": {"0": "cuda:0 (Fake)", "1": "cpu"},
        "km": {"0": "cpu", "1": "cpu", "final": "cpu"},
    }


def test_an_absent_gpu_is_refused_before_anything_is_written(monkeypatch):
    fake_cards(monkeypatch, 0)
    with pytest.raises(SurvnetsError, match="finds no CUDA device"):
        train(["blend"], PLAIN, trainer={"accelerator": "gpu"}, **QUICK)
    assert not any(Path().iterdir())


def local_cluster(n_workers, **options):
    return LocalCluster(
        n_workers=n_workers,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **{"processes": False, "threads_per_worker": 1} | options,
    )


@pytest.mark.slow
def test_a_cluster_of_one_worker_does_the_work_with_a_card_that_the_client_lacks(monkeypatch):
    def install_a_card():
        import torch

        torch.cuda.is_available = lambda: True
        torch.cuda.device_count = lambda: 1
        torch.cuda.get_device_name = lambda device: "Fake"

    fake_cards(monkeypatch, 0)
    DeepSurv(accelerator="gpu").check()
    models = {"net": noting_where(KaplanMeier)()}
    with local_cluster(1, processes=True) as one, Client(one) as client:
        keys = {"trainer": {"accelerator": "gpu"}, "scheduler": one.scheduler_address, **QUICK}
        if not any(client.run(visible_cards).values()):
            with pytest.raises(SurvnetsError, match="no worker of the Dask cluster finds"):
                train(models, PLAIN, **keys)
        client.run(install_a_card)
        run = train(models, PLAIN, **keys)
        (worker,) = client.run(os.getpid).values()
    assert places("gpu") == [["None", str(worker)]]
    assert run.devices == {"net": {"0": "cuda:0 (Fake)", "1": "cuda:0 (Fake)"}}


def test_a_workers_threads_take_turns():
    """Each fit finds the lock held, which the other thread then cannot take."""
    run, held = units.Unit.run, []

    def noting_the_lock(*arguments):
        held.append(cluster._ONE_FIT_AT_A_TIME.locked())
        return run(*arguments)

    models = {"cox": CoxPH()}
    with local_cluster(1, threads_per_worker=2) as one, patch.object(Unit, "run", noting_the_lock):
        spread = compare(models, DATA.X, DATA.y, cv=2, scheduler=one.scheduler_address)
    assert held == [True] * 3
    pd.testing.assert_frame_equal(spread.metrics, compare(models, DATA.X, DATA.y, cv=2).metrics)


def test_an_unreachable_scheduler_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SurvnetsError, match=f"No Dask scheduler answers at {address}"):
            train(["km"], PLAIN, scheduler=address, **QUICK)
    assert not any(Path().iterdir())


@pytest.mark.slow
def test_a_cluster_without_workers_is_waited_for_and_its_loss_is_explained(monkeypatch):
    with local_cluster(0) as empty:

        def warn_and_shut_down(message):
            told.append(message)
            empty.close()

        told = []
        monkeypatch.setattr(cluster, "warn", warn_and_shut_down)
        with pytest.raises(SurvnetsError, match=r"(?s)stopped answering.*resume=run"):
            train(["km"], PLAIN, scheduler=empty.scheduler_address, **QUICK)
    assert "no worker yet" in told[0]
