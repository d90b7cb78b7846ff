"""Predictions under other values, and the values that are refused."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, simulate
from survnets.models import CoxPH, RandomSurvivalForest
from survnets.study import what_if
from survnets.study.support import Support

pytestmark = pytest.mark.filterwarnings("ignore:A difference is the effect")


def trial(n_rows, seed=0):
    """B cuts the hazard to a third with the marker, and does nothing without it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "arm": rng.choice(["A", "B"], n_rows),
            "marker": rng.choice(["negative", "positive"], n_rows),
            "age": rng.normal(60, 10, n_rows).round(),
            "nodes": rng.poisson(1.0, n_rows),
        }
    )
    gains = (X["arm"] == "B") & (X["marker"] == "positive")
    time = rng.exponential(np.where(gains, 90, 30))
    leaves = rng.uniform(10, 120, n_rows)
    return X, make_outcome(np.minimum(time, leaves), time <= leaves)


def test_it_recovers_who_gains_in_a_trial():
    X, y = trial(4000)
    model = RandomSurvivalForest(n_estimators=30, min_samples_leaf=100, max_features=None).fit(X, y)
    new = trial(200, seed=1)[0].query("40 < age < 80 and nodes < 4")

    with pytest.warns(SurvnetsWarning, match="only if that treatment was randomised"):
        found = what_if(model, new, {"arm": ["A", "B"]}, 24, background=X)

    assert not found.query("arm == 'A'")[["risk_difference", "rmst_difference"]].any(axis=None)
    under_b, has_marker = found.query("arm == 'B'"), (new["marker"] == "positive").to_numpy()
    # Of an exponential time with the mean m, the risk is 1 - exp(-t / m), and the RMST m times it.
    risk = {mean: 1 - np.exp(-24 / mean) for mean in (30, 90)}
    truths = {
        "risk_difference": risk[90] - risk[30],
        "rmst_difference": 90 * risk[90] - 30 * risk[30],
    }
    for name, truth in truths.items():
        assert under_b[name][has_marker].mean() == pytest.approx(truth, rel=0.2)
        assert abs(under_b[name][~has_marker].mean()) < 0.2 * abs(truth)
        assert ((under_b[name] / truth > 0.5) == has_marker).mean() > 0.95


@pytest.fixture(scope="module")
def registry():
    """Only node-positive patients got the drug, and none over 70 a high dose."""
    (X, y), rng = trial(600), np.random.default_rng(1)
    X["drug"] = np.where((X["nodes"] > 0) & (rng.random(600) < 0.5), "yes", "no")
    X["dose"] = rng.uniform(10, np.where(X["age"] > 70, 40, 100)).round()
    return CoxPH().fit(X, y), X


@pytest.mark.parametrize(
    ("patient", "values", "refusal"),
    [
        ("nodes == 0", {"drug": ["no", "yes"]}, "with nodes <= 0.5, none .* drug == yes"),
        ("age > 73", {"dose": 90}, "with age > 70.5, none .* dose > "),
        ("nodes == 2", {"nodes": 0, "drug": "yes"}, "cannot tell what"),
        ("nodes == 2", {"arm": "C"}, "had arm = C. Choose from: A, B"),
        ("nodes == 2", {"dose": 500}, "Choose from 10 to 100"),
        ("nodes == 2", {"dose": "high"}, "holds numbers"),
        ("nodes == 2", {"dose": []}, "no value"),
        ("nodes == 2", {"amr": "A"}, "Did you mean 'arm'"),
    ],
)
def test_what_such_patients_never_had_is_refused(registry, patient, values, refusal):
    model, X = registry
    with pytest.raises(SurvnetsError, match=refusal):
        what_if(model, X.query(patient).head(1), values, 24, background=X)


def test_what_such_patients_had_is_answered(registry):
    model, X = registry
    young = X.query("nodes > 0 and age < 70")
    found = what_if(model, young, {"Drug": ["No", "YES"], "dose": [20, 90]}, 24, background=X)
    last = found.query("drug == 'yes' and dose == 90")
    curves = model.predict_curves(young.assign(drug="yes", dose=90))
    assert len(found) == 4 * len(young)
    assert list(last["risk"]) == pytest.approx(1 - curves.survival(24)[:, 0])
    assert list(last["rmst"]) == pytest.approx(curves.rmst(24))


def test_a_lone_value_is_compared_with_the_patients_own_which_is_never_refused(registry):
    model, X = registry
    exception = X.query("nodes == 0").head(1).assign(drug="yes")
    found = what_if(model, exception, {"drug": "no"}, 24, background=X)
    assert list(found["drug"]) == ["yes", "no"]
    both = what_if(model, exception, {"drug": ["yes", "no"]}, 24, background=X)
    pd.testing.assert_frame_equal(found, both)


def test_a_rule_of_two_columns_is_found_in_spite_of_a_slip():
    (X, _), rng = trial(1000), np.random.default_rng(1)
    is_barred = (X["age"] > 60) & (X["marker"] == "negative")
    X["drug"] = np.where(~is_barred & (rng.random(1000) < 0.5), "yes", "no")
    X.loc[is_barred.idxmax(), "drug"] = "yes"

    support = Support.of(X, ["drug"])

    treated = support.cells_of(X.assign(drug="yes"))
    assert list(np.any([rule.applies(treated) for rule in support.exclusions], 0)) == list(
        is_barred
    )


@pytest.mark.parametrize("n_rows", [40, 300])
def test_a_randomised_arm_is_never_refused(n_rows):
    for seed in range(25):
        assert not Support.of(trial(n_rows, seed)[0], ["arm"]).exclusions


def test_the_causes_add_up_to_any_event_after_entry():
    data = simulate(300, 5, n_causes=2)
    model = CoxPH().fit(data.X, data.y)

    found = what_if(model, data.X[:1], {"x0": [0, 1]}, 24, background=data.X, entry=6)

    by_cause = found.query("x0 == 1").set_index("cause")
    survival = model.predict_curves(data.X[:1].assign(x0=1)).survival([6, 24])[0]
    assert by_cause["risk"]["(any)"] == pytest.approx(1 - survival[1] / survival[0])
    for name in ("risk", "risk_difference", "rmst_difference"):
        assert by_cause[name][[1, 2]].sum() == pytest.approx(by_cause[name]["(any)"])
