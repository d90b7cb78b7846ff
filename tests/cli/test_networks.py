"""Backbones and inputs on the command line."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from survnets import load_model, train
from survnets.data import Source
from survnets.models import DeepSurv
from survnets.nn.epochs import EpochKeeper
from survnets.runs import epochs
from tests.networks import Scaled, Wide, pretrained_folder, write_patients
from tests.support import HARD_INPUTS

QUICK = ["cv.folds=2", "n_jobs=1", "report=false", "trainer.max_epochs=3"]
PLAIN = f"data.path={HARD_INPUTS / 'plain.csv'}"
OWN = [PLAIN, "model=deepsurv", "model.deepsurv.backbone._target_=mynets.Wide"]


@pytest.fixture
def mynets(survnets):
    """A module in the working folder, and a function after which it has not been imported."""
    sys.modules.pop("mynets", None)
    Path("mynets.py").write_text("from tests import networks\nclass Wide(networks.Wide): ...")
    yield lambda: sys.modules.pop("mynets", None)
    sys.modules.pop("mynets", None)


def test_a_run_with_a_backbone_predicts_only_with_imports(survnets, mynets):
    sgd = ["model.deepsurv.optimizer._target_=torch.optim.SGD", "model.deepsurv.optimizer.lr=0.1"]
    keys = [*sgd, "model.deepsurv.backbone.width=3", "trainer.gradient_clip_val=1"]
    printed = survnets("train", *OWN, *QUICK, *keys, "tracking=none", "output=run")
    assert "'imports=[mynets]'" in printed
    assert printed.index("deepsurv  fold 0, epoch 3") < printed.index("1/3  deepsurv  fold 0")
    mynets()
    with pytest.raises(SystemExit, match=r"imports=\[mynets\]"):
        survnets("predict", "run=run", PLAIN)
    assert "mynets" not in sys.modules
    survnets("predict", "run=run", PLAIN, "imports=[mynets]", "output=p")
    assert pd.read_csv("p/predictions.csv")["risk"].nunique() > 100


@pytest.mark.slow
def test_a_killed_fit_is_seen_while_it_runs_and_resumes(survnets, mynets, mlflow_runs, monkeypatch):
    client, runs = mlflow_runs
    begun, seen_live, begin = [], [], EpochKeeper.on_train_epoch_start

    def stopping_once(self, trainer, module):
        begun.append(trainer.current_epoch)
        if len(begun) == 3:
            for _ in range(600):  # until the thread that follows the fit has caught up
                [model] = runs("tags.kind = 'model'")
                history = client.get_metric_history(model.info.run_id, "val_c.fold_0")
                if len(history) == 2:
                    break
            seen_live.extend(model.data.metrics.keys() | {metric.step for metric in history})
            raise KeyboardInterrupt
        begin(self, trainer, module)

    monkeypatch.setattr(epochs, "_SECONDS_BETWEEN_LOOKS", 0.01)
    monkeypatch.setattr(EpochKeeper, "on_train_epoch_start", stopping_once)
    with pytest.raises(SystemExit):
        survnets("train", *OWN, *QUICK, "output=run")
    assert {1, 2, "train_loss.fold_0", "val_loss.fold_0", "learning_rate.fold_0"} <= set(seen_live)

    mynets()
    with pytest.raises(SystemExit, match=r"imports=\[mynets\]"):
        survnets("train", "resume=run")
    assert "mynets" not in sys.modules
    printed = survnets("train", "resume=run", "imports=[mynets]")
    assert begun == [0, 1, 2, 2, 0, 1, 2, 0, 1, 2]
    assert "deepsurv  fold 1, epoch 3: loss" in printed

    survnets("train", *OWN, *QUICK, "tracking=none", "output=unbroken")
    assert Path("run/metrics.csv").read_text() == Path("unbroken/metrics.csv").read_text()


def test_the_run_that_train_returns_has_its_backbones_at_hand(survnets):
    models, source = (
        {"net": DeepSurv(backbone=Wide(3), max_epochs=1)},
        Source(path=HARD_INPUTS / "plain.csv"),
    )
    run = train(models, source, cv=2, n_jobs=1, report=False, tracking=False, output="run")
    reopened = type(run).open("run", backbone=Wide(3))
    pd.testing.assert_frame_equal(run.predict(source), reopened.predict(source))


def test_the_run_that_train_returns_tells_backbones_apart_that_print_alike(survnets):
    models = {f"times{n}": DeepSurv(backbone=Scaled(n), max_epochs=1) for n in (1, 9)}
    source = Source(path=HARD_INPUTS / "plain.csv")
    run = train(models, source, cv=2, n_jobs=1, report=False, tracking=False, output="run")
    expected = type(run).open("run", backbone=Scaled(9)).predict(source, model="times9")
    pd.testing.assert_frame_equal(run.predict(source, model="times9"), expected)


def test_a_key_of_the_trainer_that_no_model_takes_is_refused(survnets):
    with pytest.raises(SystemExit, match=r"No model of this run takes trainer\.devices"):
        survnets("train", PLAIN, "model=cox", "trainer.devices=2")


@pytest.mark.slow
def test_inputs_train_and_serve_tables_in_other_folders(survnets):
    write_patients(Path("ours"))
    path, _ = write_patients(Path("theirs"), 60, seed=1)
    inputs = ["data.inputs.scan=image", "data.inputs.slide=bag", "data.image_size=8"]
    keys = ["data.path=ours/cohort.csv", *inputs, "model=[cox,deephit,blend]", "data.drop=[note]"]
    printed = survnets(
        "train", *keys, *QUICK, "trainer.max_epochs=15", "tracking=none", "output=run"
    )
    assert "scan (image of 1 x 8 x 8), slide (bag of instances 5 wide)" in printed
    assert "ecg (paths of files" in printed

    survnets(
        "evaluate", "run=run", f"data.path={path}", "report=false", "tracking=none", "output=e"
    )
    c = pd.read_csv("e/summary.csv", index_col="model")["harrell_c"]
    assert c["deephit"] > 0.68 > c["cox"]

    pd.read_csv(path)[:1].assign(slide=np.nan).to_csv("theirs/one.csv", index=False)
    survnets("predict", "run=run", "data.path=theirs/one.csv", "output=p")
    assert np.isfinite(pd.read_csv("p/predictions.csv")["risk"]).all()


def test_a_table_of_inputs_alone_trains_the_models_that_take_them(survnets):
    path, _ = write_patients(Path("ours"))
    keys = [f"data.path={path}", "data.inputs.ecg=array", "data.features=[ecg]"]
    survnets("train", *keys, *QUICK, "tracking=none", "output=run")
    assert set(pd.read_csv("run/summary.csv")["model"]) == {"km", "deepsurv", "deephit", "blend"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "kind", "model"),
    [
        ("scan", "image", "facebook/dinov2-small"),
        ("note", "text", "sentence-transformers/all-MiniLM-L6-v2"),
    ],
)
def test_a_frozen_pretrained_model_hands_its_columns_to_every_model(
    survnets, monkeypatch, tmp_path, column, kind, model
):
    folder = pretrained_folder(model)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path, severity = write_patients(Path("ours"), 50)
    keys = [f"data.path={path}", f"data.features=[age,{column}]", f"data.inputs.{column}={kind}"]
    keys += [f"data.embed.{column}={model if kind == 'text' else folder}"]
    survnets("train", *keys, "model=odds", *QUICK, "tracking=none", "output=run")

    # Everything is in the cache by now, and one patient lacks the input.
    monkeypatch.setattr("survnets.data.pretrained._embedder", None)
    survnets("predict", "run=run", f"data.path={path}", "output=p")
    assert np.corrcoef(pd.read_csv("p/predictions.csv")["risk"], severity)[0, 1] > 0.6
    pd.read_csv(path)[:1].assign(**{column: np.nan}).to_csv("ours/one.csv", index=False)
    survnets("predict", "run=run", "data.path=ours/one.csv", "output=one")
    assert np.isfinite(pd.read_csv("one/predictions.csv")["risk"]).all()


def test_a_saved_network_is_fine_tuned(survnets, mynets):
    survnets("train", *OWN, *QUICK, "tracking=none", "output=first")
    tuning = ["model.deepsurv.start_from=first/models/deepsurv", *QUICK, "tracking=none"]
    frozen = "model.deepsurv.backbone_learning_rate=0"
    survnets("train", *OWN, *tuning, frozen, "output=tuned")

    first, tuned = (
        load_model(f"{run}/models/deepsurv", imports=["mynets"]) for run in ("first", "tuned")
    )
    torch.testing.assert_close(tuned.backbone_.state_dict(), first.backbone_.state_dict())


def test_the_advice_for_a_function_and_for_an_inputs_backbone_works(survnets):
    path, _ = write_patients(Path("ours"), 40)
    keys = [f"data.path={path}", "data.inputs.scan=image", "data.features=[scan,age]"]
    keys += ["model=deepsurv", "model.deepsurv.backbone.scan._target_=tests.networks.Tiny"]
    keys += ["model.deepsurv.augment._target_=torch.fliplr", *QUICK, "tracking=none"]
    with pytest.raises(SystemExit, match="add _partial_=true"):
        survnets("train", *keys)
    printed = survnets("train", *keys, "model.deepsurv.augment._partial_=true", "output=run")
    assert "'imports=[tests.networks]'" in printed


@pytest.mark.slow
def test_the_advice_for_searching_a_backbones_argument_works(survnets):
    keys = [PLAIN, "model=deepsurv", "search=grid", "search.shipped_space=false", *QUICK]
    with pytest.raises(SystemExit, match=r"List whole values of backbone.*_target_:NAME,width:A"):
        survnets("train", *keys, "search.space.deepsurv.backbone.width=[4,8]")
    values = ",".join(f"{{_target_:tests.networks.Wide,width:{width}}}" for width in (4, 8))
    space = f"search.space.deepsurv.backbone=[{values}]"
    printed = survnets("train", *keys, space, "tracking=none", "output=run")
    assert "'imports=[tests.networks]'" in printed
    survnets("predict", "run=run", PLAIN, "imports=[tests.networks]", "output=p")
    assert pd.read_csv("p/predictions.csv")["risk"].nunique() > 100
