import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored, integrated_brier_score

from survnets import SurvnetsError, SurvnetsWarning, compare, make_outcome, read_table, simulate
from survnets.data import Encoder, Holdout
from survnets.metrics import brier_score
from survnets.models import (
    Blend,
    CoxPH,
    DeepHit,
    DeepSurv,
    KaplanMeier,
    RandomSurvivalForest,
    Search,
)
from survnets.study import Comparison, evaluate, units
from survnets.trees.forest import Forest
from tests.support import mixed_table

X, Y = mixed_table()
FOLDS = np.arange(len(Y)) % 2


def models():
    encoder = Encoder(numbers="mean", categories="hot_deck", group_by="site")
    return {
        "km": KaplanMeier(),
        "cox": Search(CoxPH(encoder=encoder), n_trials=2),
        "rsf": RandomSurvivalForest(n_estimators=10),
        "deepsurv": DeepSurv(max_epochs=3, batch_norm=True),
        "deephit": Search(DeepHit(max_epochs=3), {"alpha": [0.1, 0.9]}),
    }


def test_scores_equal_scikit_survivals_in_a_plain_loop():
    data, folds = simulate(200), np.arange(200) % 4
    comparison = compare({"cox": CoxPH()}, data.X, data.y, cv=folds)
    times, expected = comparison.grid.times, []
    for test in folds == np.arange(4)[:, None]:
        model, y = CoxPH().fit(data.X[~test], data.y[~test]), data.y[test]
        c = concordance_index_censored(y["event"], y["time"], model.predict(data.X[test]))[0]
        # scikit-survival refuses times before a fold's first.
        survival = model.predict_curves(data.X[test]).survival(times)
        ibs = (
            integrated_brier_score(y, y, survival, times) if y["time"].min() < times[0] else np.nan
        )
        expected.append((c, ibs))
    expected = np.array(expected)
    found = comparison.metrics.query("time.isna()").pivot_table("value", "fold", "metric")
    known = ~np.isnan(expected[:, 1])
    assert known.any()
    assert found["ibs"][known].tolist() == pytest.approx(expected[known, 1])
    summary = comparison.summary().loc["cox"]
    assert summary["harrell_c"] == pytest.approx(expected[:, 0].mean())
    assert summary["harrell_c_sd"] == pytest.approx(expected[:, 0].std(ddof=1))
    assert comparison.predictions["row"].tolist() == list(range(1, 201))
    assert comparison.predictions["time"].tolist() == data.y["time"].tolist()


def test_changing_a_folds_test_rows_changes_no_fitted_weight(tmp_path, monkeypatch):
    test, clones, clone = FOLDS == 0, [], units.clone
    monkeypatch.setattr(units, "clone", lambda model: clones.append(clone(model)) or clones[-1])
    other_X, other_y = mixed_table(seed=1)
    other_X.loc[~test], other_y[~test] = X[~test], Y[~test]
    saved = []
    for name, table, y in (("before", X, Y), ("after", other_X, other_y)):
        clones.clear()
        compare(models(), table, y, cv=FOLDS, refit=False)
        for index, model in enumerate(clones):
            model.save(tmp_path / name / str(index))
        # The description holds the checksum of all arrays.
        saved.append([(tmp_path / name / f"{index}/model.json").read_text() for index in range(10)])
    assert [a == b for a, b in zip(*saved, strict=True)] == [True] * 5 + [False] * 5


def test_a_blend_and_its_member_share_one_fit(monkeypatch):
    forest, grown, grow = RandomSurvivalForest(n_estimators=10), [], Forest.grow
    alone = compare({"rsf": forest}, X, Y, cv=FOLDS).metrics
    monkeypatch.setattr(Forest, "grow", lambda *a, **k: grown.append(k["n_trees"]) or grow(*a, **k))
    blend = Blend({"trees": RandomSurvivalForest(n_estimators=10), "cox": CoxPH()})
    other = RandomSurvivalForest(n_estimators=11)
    metrics = compare({"rsf": forest, "other": other, "blend": blend}, X, Y, cv=FOLDS).metrics
    assert sorted(grown) == [10] * 3 + [11] * 3
    pd.testing.assert_frame_equal(metrics[metrics["model"] == "rsf"], alone)


def test_holdout_scores_only_the_test_rows():
    comparison = compare({"net": DeepSurv(max_epochs=2)}, X, Y, cv=Holdout())
    assert len(comparison.predictions) == 24
    assert comparison.metrics["fold"].unique().tolist() == ["test"]


def test_one_models_failure_leaves_the_others():
    failing = DeepSurv(learning_rate=1e30)
    with pytest.warns(SurvnetsWarning, match="bad failed in fold 0: DeepSurv diverged"):
        comparison = compare({"bad": failing, "cox": CoxPH()}, X, Y, cv=2)
    assert list(comparison.summary().index) == list(comparison.models) == ["cox"]
    with pytest.raises(SurvnetsError, match="diverged"):
        compare({"bad": failing}, X, Y, cv=2)


def assert_same_results(**where):
    alone, spread = (
        compare(models(), X, Y, cv=FOLDS, explain=True, **options) for options in ({}, where)
    )
    for table_of in (
        lambda result: result.metrics,
        lambda result: result.predictions,
        lambda result: result.trials,
        lambda result: result.stacked(lambda unit: unit.scores and unit.scores.influences),
        lambda result: result.stacked(
            lambda unit: unit.explanations and unit.explanations.importance
        ),
        lambda result: result.stacked(
            lambda unit: unit.explanations and unit.explanations.dependence
        ),
    ):
        pd.testing.assert_frame_equal(table_of(alone), table_of(spread), check_exact=True)
    assert np.array_equal(*(outcome.models["deephit"].predict(X) for outcome in (alone, spread)))


@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_processes():
    assert_same_results(n_jobs=2)


@pytest.mark.slow
def test_results_are_the_same_on_a_dask_cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(
        n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
    ) as cluster:
        assert_same_results(scheduler=cluster.scheduler_address)
        with Client(cluster) as client:
            n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(n_tasks) == 2
    assert min(n_tasks.values()) > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare({"cox": CoxPH}, X, Y), "with its brackets"),
        (lambda: evaluate(CoxPH(), X, Y), "by name"),
        (lambda: compare({"cox": CoxPH()}, X, Y, by=X["x0"].sort_values()), "another order"),
        (lambda: compare({"cox": CoxPH()}, X, Y, times=[0.1, 0.5]), "first event is at 1"),
        (lambda: brier_score(Y, np.ones((len(Y), 1)), [5]), "predict_curves"),
        (lambda: read_table(X), "no column 'time'"),
        (lambda: make_outcome(pd.to_timedelta(Y["time"], "D"), Y["event"]), "durations"),
        (lambda: make_outcome([1, 2, 3], [0, 1, 2]), "holds 2. Recode"),
    ],
)
def test_a_slip_in_a_notebook_is_explained(call, message):
    with pytest.raises(SurvnetsError, match=message):
        call()


def test_a_warning_that_another_covers_is_left_out():
    notes = [
        "No estimate for a: rises.",
        "No estimate for a, b: rises.",
        "No estimate for c: rises.",
    ]
    assert Comparison([units.UnitResult("cox", "0", notes=notes)], None).notes == notes[1:]
