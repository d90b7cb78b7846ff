"""What a command refuses, Python refuses in the same words."""

from functools import partial

import pandas as pd
import pytest

from survnets import Run, SurvnetsError, train
from survnets.config import flatten
from tests.support import FIXTURES

VETERAN = pd.read_csv(FIXTURES / "data" / "veteran.csv")
QUICK = {"n_jobs": 1, "tracking": {"enabled": False}, "cv": {"folds": 2}, "report": False}


def patients():
    return VETERAN[["cell_type", "age", "karnofsky", "time", "event"]]


def as_overrides(keys):
    def typed(value):
        return f"[{','.join(map(str, value))}]" if isinstance(value, list) else value

    return [f"{key}={typed(value)}" for key, value in flatten(keys).items()]


def unchanged(table):
    return table


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    output = tmp_path_factory.mktemp("gate") / "run"
    return train(["cox"], {"frame": patients()}, output=output, **QUICK)


REFUSALS = {
    "unknown column": ("train", unchanged, {"data": {"time": "months"}}, "no column 'months'"),
    "unknown key": ("train", unchanged, {"data": {"tim": "time"}}, "Did you mean 'time'"),
    "bad value": ("train", unchanged, {"seed": -1}, "cannot take seed"),
    "unclear event": ("train", lambda t: t.assign(event=t.event + 1), {}, "not clear"),
    "no events": ("train", lambda t: t.assign(event=0), {}, "No row has an event"),
    "negative time": ("train", lambda t: t.assign(time=t.time - 5), {}, "is negative"),
    "leak": ("train", lambda t: t.assign(stay=t.time * 2), {}, "restate the outcome"),
    "repeated patient": (
        "train",
        lambda t: t.assign(patient_id=t.index // 2),
        {},
        "data.id=patient_id",
    ),
    "unfit model": (
        "train",
        lambda t: t.assign(start=0.5),
        {"data": {"entry": "start"}, "model": ["rsf"]},
        "cannot handle delayed entry",
    ),
    "too many folds": ("train", unchanged, {"cv": {"folds": 500}}, "too few for 500"),
    "unknown baseline": ("train", unchanged, {"baseline": "ecog"}, "column for baseline"),
    "folder in use": ("train", unchanged, {"output": "."}, "never overwritten"),
    "another unit": ("predict", lambda t: t.assign(age=t.age * 365), {}, "same unit"),
    "another coding": ("predict", lambda t: t.assign(cell_type=t.index % 3), {}, "Recode it"),
    "lacking column": ("predict", lambda t: t.drop(columns="age"), {}, "needs the columns age"),
    "text among numbers": (
        "predict",
        lambda t: t.assign(age=["old", *t.age[1:]]),
        {},
        "must hold finite numbers",
    ),
    "unknown model": ("predict", unchanged, {"model": "rsf"}, "no saved model 'rsf'"),
    "no outcome": ("evaluate", lambda t: t.drop(columns="time"), {}, "no column 'time'"),
    "another unit to score": ("evaluate", lambda t: t.assign(age=t.age * 365), {}, "same unit"),
    "another event code": ("evaluate", lambda t: t.assign(event=t.event + 1), {}, "not clear"),
}


@pytest.mark.parametrize(("command", "change", "keys", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_the_command_and_python_refuse_alike(survnets, run, command, change, keys, cause):
    change(patients()).to_csv("table.csv", index=False)
    keys = keys | {"data": {"path": "table.csv", **keys.get("data", {})}}
    if command == "train":
        keys = {"model": ["cox"]} | QUICK | keys
        overrides, call = as_overrides(keys), partial(train, keys.pop("model"))
    else:
        overrides = [f"run={run.folder}", *as_overrides(keys)]
        call = getattr(Run.open(run.folder), command)

    with pytest.raises(SystemExit) as by_command:
        survnets(command, *overrides)
    with pytest.raises(SurvnetsError, match=cause) as in_python:
        call(**keys)

    assert str(by_command.value) == f"Error: {in_python.value}"
