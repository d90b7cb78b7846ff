from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import t

from benchmarks.report import CoxOn, CrossValidated, external_coverage
from survnets import compare, metrics, simulate, study
from survnets.data import Holdout, KFold
from survnets.data.cohort import Cohort
from survnets.models import CoxPH, KaplanMeier
from survnets.report import describe_verdict

DATA = simulate(400, 6, nonlinear=False, proportional=True)
WEAK = CoxOn(columns=["x0"])


@pytest.mark.parametrize(
    ("scheme", "factor"),
    [(KFold(), 2.25), (KFold(folds=2, repeats=3), 3), (Holdout(), 1 + 15 / 85)],
)
def test_the_factor_for_refitting_on_paper(scheme, factor):
    splits = scheme.split(Cohort.of(DATA.X, DATA.y), 0)
    assert study.refit_inflation(splits) == pytest.approx(factor)


def test_a_paired_interval_is_that_of_the_patients_own_differences():
    """Without censoring the Brier score is a plain mean, so this is a paired t interval."""
    data = simulate(90, 5, censoring=0)
    models = {"a": CoxPH(), "b": CoxOn(columns=["x0"]), "c": CoxPH(alpha=50)}
    models = {name: model.fit(DATA.X.iloc[:, :5], DATA.y) for name, model in models.items()}
    errors = {
        name: np.square(model.predict_curves(data.X).survival(20)[:, 0] - (data.y["time"] > 20))
        for name, model in models.items()
    }
    gaps = errors["b"] - errors["a"]
    margin = t.ppf(1 - 0.025 / 2, 89) * gaps.std(ddof=1) / np.sqrt(90)
    found = study.evaluate(models, data.X, data.y, times=20).differences("a")
    found = found.query("model == 'b' and metric == 'brier'")[["lower", "upper"]]
    assert found.to_numpy()[0] == pytest.approx(gaps.mean() + np.array([-margin, margin]), rel=1e-5)


def test_cross_validation_widens_the_interval_by_the_factor():
    """Two equal folds: the variance is 3 times that of a mean of two independent estimates."""
    folds = np.arange(400) % 2
    result = compare({"cox": CoxPH(), "weak": WEAK}, DATA.X, DATA.y, cv=folds, refit=False)
    variance = 0
    for test in (folds == 0, folds == 1):
        influences = [
            metrics.score_influences(
                DATA.y[test],
                model.fit(DATA.X[~test], DATA.y[~test]).predict_curves(DATA.X[test]),
                result.grid,
            )["ibs", None]
            for model in (CoxPH(), CoxOn(columns=["x0"]))
        ]
        variance += np.square(influences[0] - influences[1]).sum() * 200 / 199 / 4
    gap = result.differences("cox").query("metric == 'ibs'").iloc[0]
    assert gap["upper"] - gap["value"] == pytest.approx(t.ppf(0.975, 399) * np.sqrt(3 * variance))
    assert result.intervals().query("metric == 'ibs'")["value"].tolist() == pytest.approx(
        result.summary()["ibs"].tolist()
    )


def test_copies_of_a_patient_do_not_narrow_an_interval(monkeypatch):
    """The gate refuses such rows, but they show on paper that intervals go by patient."""
    monkeypatch.setattr("survnets.study.external.check_cohort", lambda *_, **__: None)
    models, rows = {"cox": CoxPH().fit(DATA.X, DATA.y)}, np.repeat(np.arange(100), 3)
    once = study.evaluate(models, DATA.X[:100], DATA.y[:100])
    thrice = study.evaluate(models, DATA.X.iloc[rows], DATA.y[rows], rows, grid=once.grid)
    ends = [scored.intervals()[["lower", "upper"]].to_numpy() for scored in (once, thrice)]
    assert ends[1] == pytest.approx(ends[0], rel=1e-5)


def test_folds_that_are_each_one_group_still_have_an_interval():
    """It then rests on the folds alone: a t interval, widened by 1 + 4/3."""
    centres = np.arange(400) % 4
    result = compare({"cox": CoxPH(), "weak": WEAK}, DATA.X, DATA.y, centres, cv=centres)
    ibs = result.metrics.query("metric == 'ibs'").pivot_table("value", "fold", "model")
    margin = t.ppf(0.975, 3) * (ibs["weak"] - ibs["cox"]).sem() * np.sqrt(7 / 3)
    gap = result.differences("cox").query("metric == 'ibs'").iloc[0]
    assert gap["upper"] - gap["value"] == pytest.approx(margin)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:model . scores worse")
def test_intervals_cover_and_equal_models_seldom_differ():
    assert 0.92 <= external_coverage(30, 150, n_pool=8000).mean() <= 0.98
    shares = CrossValidated(n_rows=120, cv=2, n_models=3).shares(10)
    assert shares.filter(like="covered").mean() >= 0.92
    assert shares[["harrell_c differs", "ibs differs"]].mean() <= 0.07


@pytest.fixture(scope="module")
def result():
    models = {"km": KaplanMeier(), "cox": CoxPH(), "twin": CoxPH(alpha=25), "weak": WEAK}
    models["noise"] = CoxOn(columns=["x5"])
    data = simulate(900, 6, nonlinear=False, proportional=True)
    return compare(models, data.X, data.y, cv=3, baseline="x1", refit=False)


def only(result, **names):
    """A comparison of some of the models, under other names."""
    models = {new: result.study.models[old] for new, old in names.items()}
    units = [
        replace(unit, name=new)
        for new, old in names.items()
        for unit in result.results
        if unit.name == old
    ]
    return replace(result, results=units, study=replace(result.study, models=models))


@pytest.mark.filterwarnings("ignore:noise scores worse")
@pytest.mark.parametrize(
    ("names", "best", "words"),
    [
        ({"cox": "cox", "blend": "twin"}, "blend", "no detectable difference from Cox, which is a"),
        ({"cox": "cox", "blend": "weak"}, "cox", "Use cox. No model beats Cox."),
        ({"cox": "cox", "baseline": "baseline"}, "cox", "It beats the existing score x1"),
        ({"blend": "weak", "km": "km"}, "blend", "Cox was not among the models"),
        ({"bad": "noise", "km": "km"}, "km", "No model with features can be recommended"),
        ({"bad": "noise", "baseline": "baseline"}, "bad", "No model can be recommended"),
        ({"blend": "weak"}, "blend", "Use blend."),
        ({"km": "km"}, "km", "Only Kaplan-Meier"),
    ],
)
def test_the_verdict_follows_the_recommendation(result, names, best, words):
    subset = only(result, **names)
    assert subset.recommended() == best
    assert words in describe_verdict(subset)


@pytest.mark.filterwarnings("ignore:noise scores worse")
def test_a_clearly_better_model_beats_cox(result):
    subset = only(result, cox="weak", rival="cox")
    subset.study.models.update(cox=CoxPH(), rival=WEAK)
    assert describe_verdict(subset) == "Use rival. It beats Cox."


def test_unequal_folds_count_by_their_rows():
    """So that a centre of 20 rows does not carry a third of the score."""
    folds = np.digitize(np.arange(400), [20, 160])
    result = compare({"cox": CoxPH()}, DATA.X, DATA.y, cv=folds, refit=False)
    ibs = result.metrics.query("metric == 'ibs'")["value"]
    expected = np.average(ibs, weights=[20, 140, 240])
    assert result.summary().loc["cox", "ibs"] == pytest.approx(expected)
    found = result.intervals().set_index("metric").loc["ibs"]
    assert found["value"] == pytest.approx(expected)
    alike = compare({"cox": CoxPH()}, DATA.X, DATA.y, cv=3, refit=False).intervals()
    width = alike.set_index("metric").eval("upper - lower")["ibs"]
    assert found["upper"] - found["lower"] == pytest.approx(width, rel=0.2)
