"""Censoring that depends on the features: finding it, and scoring in spite of it."""

import numpy as np
import pandas as pd
import pytest

from survnets import compare, make_outcome, metrics, read_table, study
from survnets.curves import ProportionalCurves, competing
from survnets.metrics.kinds import KindWeights
from survnets.models import CoxPH
from tests.support import FIXTURES, mixed_table

KNOTS = np.linspace(0.005, 30, 6000)


def exponential_curves(hazard):
    return ProportionalCurves(KNOTS, np.log(KNOTS), np.log(hazard))


def hospitals(n_rows, seed, *, is_hard=False):
    """The sicker a hospital's patients, the longer it follows them. The frail also drop out.

    A hard table has a competing cause and late entry too. Beside X and y, this gives the true
    curves, and the outcome as it would be without censoring.
    """
    rng = np.random.default_rng(seed)
    site, frailty = rng.integers(0, 3, n_rows), rng.normal(size=n_rows)
    hazards = [0.05 * np.exp(0.9 * site + 0.5 * frailty), np.full(n_rows, 0.05)][: 1 + is_hard]
    entry = rng.uniform(0, 1, n_rows) * is_hard
    latent = entry + rng.exponential(1 / np.array(hazards))
    time, cause = latent.min(axis=0), latent.argmin(axis=0) + 1
    closes = rng.uniform(0.4, 1, n_rows) * np.array([3, 8, 20])[site]
    leaves = entry + np.minimum(closes, rng.exponential(25 * np.exp(-0.6 * frailty)))

    def outcome(leaves):
        event = time <= leaves
        fields = {"entry": entry, "cause": cause * event} if is_hard else {}
        return make_outcome(np.minimum(time, leaves), event, **fields)

    names = np.array(["Oslo", "Lyon", "Graz"], object)
    X = pd.DataFrame({"noise": rng.normal(size=n_rows), "Klinik": names[site], "frail": frailty})
    curves = competing([exponential_curves(hazard) for hazard in hazards])
    return X, outcome(leaves), curves, outcome(np.inf)


def test_cox_is_calibrated_on_the_table_of_eras_in_training_and_validation():
    X, y = read_table(FIXTURES / "real-files" / "era.csv")
    trained = compare({"cox": CoxPH()}, X, y)
    validated = study.evaluate({"cox": CoxPH().fit(X[:1500], y[:1500])}, X[1500:], y[1500:])
    for result in (trained, validated):
        assert result.study.scoring.censoring.columns == ["year"]
        found = study.HeldOut.of(result, "cox").calibration(result.study.scoring.main_time)
        assert found.slope.lower < 1 < found.slope.upper
        assert found.ratio.lower < 1 < found.ratio.upper


@pytest.mark.slow
@pytest.mark.parametrize("is_hard", [False, True])
def test_scores_are_those_of_the_uncensored_times(is_hard):
    """The truth is a plain mean over the same rows. One curve of censoring misses it by far."""
    X, y, curves, uncensored = hospitals(20_000, 0, is_hard=is_hard)
    model, cause = study.model_censoring(X, y), 1 if is_hard else None
    assert set(model.columns) == {"Klinik", "frail"}
    for time in (2.0, 5.0):
        rows = KindWeights(y, model).is_scored(time)
        truth = metrics.brier_score(uncensored[rows], curves[rows], time, cause=cause)
        assert metrics.brier_score(y, curves, time, model, cause=cause) == pytest.approx(
            truth, abs=0.004
        )
        auc = metrics.time_dependent_auc(uncensored[rows], curves[rows], time, cause=cause)
        found = metrics.time_dependent_auc(y, curves, time, model, cause=cause)
        assert found == pytest.approx(auc, abs=0.01)
        calibration = metrics.calibration(y, curves, time, cause=cause, censoring_from=model)
        assert calibration.slope.value == pytest.approx(1, abs=0.07)
        assert calibration.ratio.value == pytest.approx(1, abs=0.03)
    assert not rows[X["Klinik"] == "Oslo"].any()
    assert metrics.calibration(y, curves, 5.0, cause=cause).ratio.lower > 1.1


def test_the_true_curves_beat_ones_that_are_gloomy_where_follow_up_is_short():
    X, y, curves, _ = hospitals(5000, 1)
    hazard = curves.cumulative_hazard(1.0)[:, 0] * np.where(X["Klinik"] == "Oslo", 2, 1)
    rivals, times = (curves, exponential_curves(hazard)), np.linspace(0.5, 7, 30)
    true, gloomy = (metrics.integrated_brier_score(y, rival, times) for rival in rivals)
    assert gloomy < true  # which is what one curve of censoring does
    model = study.model_censoring(X, y)
    true, gloomy = (metrics.integrated_brier_score(y, rival, times, model) for rival in rivals)
    assert true < gloomy


def test_a_comparison_with_causes_late_entry_and_given_folds_weighs_by_the_one_model():
    X, y, _, _ = hospitals(900, 2, is_hard=True)
    folds = np.arange(900) % 2
    result = compare({"cox": CoxPH()}, X, y, cv=folds, explain=True)
    test, model = folds == 0, study.model_censoring(X, y)
    curves = CoxPH().fit(X[~test], y[~test]).predict_curves(X[test])
    expected = metrics.score_table(y[test], curves, result.grid, model[test])
    found = result.metrics.query("fold == '0'")
    assert found["value"].tolist() == pytest.approx(expected["value"].tolist())
    assert result.intervals()[["lower", "upper"]].notna().all(axis=None)


def test_without_evidence_each_fold_keeps_its_own_curve_of_censoring():
    X, y = mixed_table(300)
    folds = np.arange(300) % 2
    result, test = compare({"cox": CoxPH()}, X, y, cv=folds), folds == 0
    assert result.study.scoring.censoring is None
    curves = CoxPH().fit(X[~test], y[~test]).predict_curves(X[test])
    expected = metrics.score_table(y[test], curves, result.grid)["value"]
    assert result.metrics.query("fold == '0'")["value"].tolist() == expected.tolist()


def test_one_column_is_found_among_thousands_of_rare_mutations_and_none_by_chance():
    X, y, _, _ = hospitals(400, 3)
    rng = np.random.default_rng(0)
    is_mutated = rng.random((400, 5000)) < rng.uniform(0.002, 0.1, 5000)
    mutations = pd.DataFrame(is_mutated.astype(float)).add_prefix("gene")
    assert study.model_censoring(mutations, y) is None
    assert study.model_censoring(mutations.join(X["Klinik"]), y).columns == ["Klinik"]


def test_the_rows_of_one_patient_are_one_witness():
    _, y, _, _ = hospitals(100, 4)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 30))).add_prefix("x")
    rows = np.repeat(np.arange(100), 10)
    copies = noise.iloc[rows].reset_index(drop=True)
    assert study.model_censoring(copies, y[rows]) is not None
    assert study.model_censoring(copies, y[rows], rows) is None
