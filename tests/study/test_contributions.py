"""Shapley contributions against their definition, and the background that a run keeps."""

import json
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome, simulate
from survnets.models import CoxPH, FineGray, KaplanMeier, RandomSurvivalForest
from survnets.study import explain
from survnets.study.background import Background
from survnets.study.shapley import shapley_values
from tests.support import mixed_table


def brute_force(risk, patient, background):
    """Each column's mean gain over all orders in which the columns can be learnt."""

    @cache
    def worth(known):
        return risk(background.assign(**{name: patient[name] for name in known})).mean(axis=0)

    orders, gains = list(permutations(background.columns)), dict.fromkeys(background, 0)
    for order in orders:
        for place, name in enumerate(order):
            gains[name] += worth(frozenset(order[: place + 1])) - worth(frozenset(order[:place]))
    return {"(average)": worth(frozenset())} | {name: gains[name] / len(orders) for name in gains}


def test_six_columns_equal_brute_force():
    X, y = mixed_table()
    model = RandomSurvivalForest(n_estimators=10, min_samples_leaf=3).fit(X, y)
    patient = X[X.isna().any(axis=1)].head(1)

    found = explain(model, patient, 20, background=X[:30])

    expected = brute_force(
        lambda rows: 1 - model.predict_curves(rows).survival(20)[:, 0], patient.iloc[0], X[:30]
    )
    assert list(found) == ["row", "time", "feature", "contribution"]
    assert dict(zip(found["feature"], found["contribution"], strict=True)) == pytest.approx(
        expected, abs=1e-12
    )


def test_causes_and_entry_equal_brute_force():
    data = simulate(200, 5, n_causes=2, late_entry=0.3)
    X = data.X[["x0", "x1", "x2"]]
    model = CoxPH().fit(X, data.y)

    found = explain(model, X[:2], [15, 30], background=X[:20], entry=[0, 8]).query("row == 2")

    expected = brute_force(
        lambda rows: model.predict_curves(rows).given(8).incidence([15, 30]), X.iloc[1], X[:20]
    )
    assert len(found) == 2 * 2 * 4
    for _, time, cause, feature, contribution in found.itertuples(index=False):
        assert contribution == pytest.approx(expected[feature][cause - 1, int(time == 30)])


def test_a_model_of_one_cause_explains_that_cause():
    data = simulate(200, 5, n_causes=2)
    model = FineGray(cause=2).fit(data.X, data.y)
    found = explain(model, data.X[:1], 20, background=data.X[:9])
    assert set(found["cause"]) == {2}
    risk = model.predict_curves(data.X[:1]).incidence(20).item()
    assert found["contribution"].sum() == pytest.approx(risk)


def test_orders_and_their_reverses_are_exact_for_pairwise_interactions():
    """On paper: a term of one player is theirs, and a term of two is split in halves."""
    rng = np.random.default_rng(0)
    alone, pairs = rng.normal(size=(3, 12)), np.triu(rng.normal(size=(12, 12)), 1)

    def game(members, rows):
        return ((members * alone[rows]).sum(1) + ((members @ pairs) * members).sum(1))[:, None]

    alone += 1 - alone.mean(axis=1, keepdims=True)  # the whole is the same for each row
    found = shapley_values(game, 12, np.zeros((3, 1)), np.array([12 + pairs.sum()]))
    assert found[:, 0] == pytest.approx(alone.mean(0) + (pairs.sum(0) + pairs.sum(1)) / 2)


def test_an_estimate_is_near_brute_force_and_the_same_in_any_company():
    data = simulate(300, 7)
    model, background = CoxPH().fit(data.X, data.y), data.X[:100]

    found = explain(model, data.X[:2], 20, background=background).query("row == 2")

    expected = brute_force(
        lambda rows: model.predict_curves(rows).incidence(20)[:, 0, 0], data.X.iloc[1], background
    )
    assert list(found["contribution"]) == pytest.approx(list(expected.values()), abs=0.002)
    alone = explain(model, data.X[1:2], 20, background=background)
    assert list(alone["contribution"]) == pytest.approx(list(found["contribution"]), abs=1e-12)


def test_a_wide_table_names_a_patients_rare_mutation():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 140))).add_prefix("gene")
    X["gene77"] = (np.arange(len(X)) % 40 == 0) * 1.0
    y = make_outcome(rng.exponential(np.exp(-2.5 * X["gene77"] - X["gene5"])), np.ones(len(X)))
    model = CoxPH().fit(X, y)

    found = explain(model, X[:1], 0.3, background=X[1:21]).set_index("feature")["contribution"]

    assert len(found) == 32
    assert found.drop(["(average)", "(other columns)"]).idxmax() == "gene77"
    assert found.sum() == pytest.approx(model.predict_curves(X[:1]).incidence(0.3).item())


def test_an_embedding_counts_as_one_column():
    data = simulate(200, 5)
    X = data.X.set_axis(["age", *(f"scan[{index}]" for index in range(4))], axis=1)
    model, background = CoxPH().fit(X, data.y), X[:20]

    found = explain(model, X[:1], 20, background=background)

    def risk(rows):
        return model.predict_curves(rows).incidence(20).mean()

    scan = X.iloc[0].drop("age").to_dict()
    first = risk(background.assign(**scan)) - risk(background)
    second = risk(X[:1]) - risk(background.assign(age=X["age"][0]))
    assert list(found["feature"]) == ["(average)", "age", "scan"]
    assert found["contribution"].iloc[2] == pytest.approx((first + second) / 2)


def test_only_the_columns_that_a_model_uses_contribute():
    X, y = mixed_table()
    for model, used in ((CoxPH(columns=["x0", "site"]), ["x0", "site"]), (KaplanMeier(), [])):
        found = explain(model.fit(X, y), X[:1], 20, background=X)
        assert list(found["feature"]) == ["(average)", *used]


def test_a_time_beyond_follow_up_is_refused():
    X, y = mixed_table()
    with pytest.raises(SurvnetsError, match="followed beyond"):
        explain(CoxPH().fit(X, y), X[:1], 1e6, background=X)


def test_made_up_patients_have_the_tables_shares_and_correlations():
    rng = np.random.default_rng(0)
    first = rng.normal(size=2000)
    X = pd.DataFrame({"a": first, "b": 0.8 * first + 0.6 * rng.normal(size=2000)})
    X["c"] = np.where(rng.random(2000) < 0.2, np.nan, rng.normal(50, 5, 2000))
    X["arm"] = np.repeat(["A", "B"], [1500, 500])

    made = Background.of(X).patients(1000)

    assert (made["arm"] == "B").mean() == 0.25
    assert made["c"].isna().mean() == pytest.approx(0.2, abs=0.03)
    assert (made["c"].mean(), made["c"].std()) == pytest.approx((50, 5), abs=0.4)
    assert list(made[["b", "c"]].corrwith(made["a"])) == pytest.approx([0.8, 0], abs=0.08)


def test_the_background_keeps_nothing_that_is_rare():
    X = simulate(200, 5).X.assign(site="Leeds", grade=[1, 2] * 100, size=np.arange(200.0))
    X.loc[:8, ["site", "grade"]] = "Tristan da Cunha", 7
    X.loc[0, "size"] = 4321

    background = Background.of(X)

    assert "Tristan" not in json.dumps(background, default=vars)
    assert background.margins["grade"].values == [1, 2]
    assert max(background.margins["size"].values) == 196  # the middle of the largest ten
    assert not set(background.margins["x0"].values) & set(X["x0"])


def test_no_factor_is_one_unusual_patients_portrait():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(60, 3000))
    genes[0] *= 50
    loadings = np.array(Background.of(pd.DataFrame(genes).add_prefix("gene")).loadings)
    assert all(abs(np.corrcoef(factor, genes[0])[0, 1]) < 0.5 for factor in loadings.T)
