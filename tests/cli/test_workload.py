"""A run says what it will search, and how many fits that takes, before it starts."""

from unittest.mock import Mock

import pandas as pd
import pytest

from survnets import SurvnetsError, load_model, train
from survnets.data import Source
from survnets.models import CoxPH, KaplanMeier, Range, Search
from survnets.runs.listener import Listener
from survnets.study.units import Unit
from tests.support import HARD_INPUTS

PLAIN = HARD_INPUTS / "plain.csv"
QUICK = {"n_jobs": 1, "cv": 2, "report": False, "tracking": False, "output": "run"}
TIES = {"cox": {"ties": ["efron", "breslow"]}}

pytestmark = pytest.mark.usefixtures("survnets")


class StopBeforeAnyFit(Listener):
    def __init__(self):
        self.heard = {}

    def facts(self, facts):
        self.heard |= facts
        if "Fits" in facts:
            raise KeyboardInterrupt


def announced(models, **keys):
    listener = StopBeforeAnyFit()
    with pytest.raises(KeyboardInterrupt):
        train(models, Source(path=PLAIN), listener=listener, **QUICK, **keys)
    return listener.heard


def test_a_space_that_the_shipped_one_multiplies_is_told():
    """Nine penalties from 0.1 to 1,000 are half a power of ten apart."""
    heard = announced(["km", "cox"], search={"strategy": "grid", "space": TIES})
    assert heard["Search cox"] == (
        "18 settings of alpha [0.1, 0.316, 1, 3.16, 10, 31.6, 100, 316, 1000] x "
        "ties [efron, breslow]. The shipped space adds alpha; search.shipped_space=false searches "
        "only yours"
    )
    assert heard["Fits"] == (
        "6: 4 on folds and 2 on all rows; 3 of them search, with 54 trials in all"
    )


@pytest.mark.parametrize("strategy", ["random", "optuna"])
def test_a_search_made_in_python_is_told_too(strategy):
    search = Search(CoxPH(), {"alpha": Range(1, 500, log=True)}, strategy=strategy, n_trials=10)
    heard = announced({"km": KaplanMeier(), "tuned": search})
    assert heard["Search tuned"] == "10 settings of alpha from 1 to 500 on a log scale"


def test_one_key_searches_only_the_users_space_also_after_a_stop(survnets, monkeypatch, capsys):
    keys = [f"data.path={PLAIN}", "model=[cox,other:cox]", "n_jobs=1", "cv.folds=2", "output=run"]
    search = ["search=grid", "search.space.cox.ties=[efron,breslow]", "search.shipped_space=false"]
    with monkeypatch.context() as patched:
        patched.setattr(Unit, "run", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(SystemExit):
            survnets("train", *keys, *search, "report=false", "tracking=none")
    printed = capsys.readouterr().out
    assert "2 settings of ties [efron, breslow]" in printed
    assert "with 6 trials in all" in printed

    survnets("train", "resume=run")

    trials = pd.read_csv("run/trials.csv")
    assert trials["model"].tolist() == ["cox"] * 6
    assert set(trials["setting"]) == {'{"ties": "efron"}', '{"ties": "breslow"}'}


@pytest.mark.parametrize(("value", "message"), [(False, "nothing to search"), ("no", "or false")])
def test_that_key_is_checked(value, message):
    search = {"strategy": "grid", "shipped_space": value}
    with pytest.raises(SurvnetsError, match=message):
        train(["cox"], Source(path=PLAIN), search=search, **QUICK)


def test_the_terminal_tells_what_a_search_chose(survnets):
    keys = ["search=grid", "search.space.cox.alpha=[2,3]", "cv.folds=2", "n_jobs=1", "report=false"]
    printed = survnets(
        "train", f"data.path={PLAIN}", "model=cox", "tracking=none", "output=run", *keys
    )
    assert (
        f"On all rows, cox chose alpha={load_model('run/models/cox').best_model_.alpha:g}."
        in printed
    )
