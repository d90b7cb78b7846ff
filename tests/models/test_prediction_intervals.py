"""The interval of each prediction, against R's survfit.coxph and flexsurv."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, load_model, make_outcome, train
from survnets.data import Source
from survnets.errors import SurvnetsWarning
from survnets.models import CoxPH, KaplanMeier, Parametric, Search
from tests.support import FIXTURES, formula_reference

R, GBSG = formula_reference()
X, Y = GBSG.drop(columns=["time", "event", "fold"]), make_outcome(GBSG.time, GBSG.event)
NEW, TIMES = X.iloc[R["rows"]], R["times"]
PLAIN = R["cox"][0]


@pytest.mark.parametrize("entry", R["cox"])
def test_cox_equals_r_at_checkpoints_and_nearly_between_them(entry, tmp_path):
    """In whole years, every event time is a checkpoint."""
    time = np.ceil(GBSG.time / entry["step"]) * entry["step"]
    y = make_outcome(time, GBSG.event, entry=GBSG.time * GBSG.fold // 8 if entry["entry"] else None)
    CoxPH(formula=entry["formula"], ties=entry["ties"]).fit(X, y).save(tmp_path / "cox")
    limits = load_model(tmp_path / "cox").survival_interval(NEW, TIMES, since=entry["since"])
    tolerance = 1e-7 if entry["step"] > 1 else 5e-4
    np.testing.assert_allclose(limits, [entry["lower"], entry["upper"]], atol=tolerance, rtol=0)


def test_cox_without_a_formula_has_them_too_and_as_a_member_of_a_search():
    model = CoxPH(columns=PLAIN["formula"].split(" + "))
    search = Search(model, {"ties": ["efron"]}, strategy="grid").fit(X, Y)
    for fitted in (model.fit(X, Y), search):
        limits = fitted.survival_interval(NEW, TIMES)
        np.testing.assert_allclose(limits, [PLAIN["lower"], PLAIN["upper"]], atol=1e-5, rtol=0)


@pytest.mark.parametrize("entry", R["parametric"], ids=lambda entry: entry["family"])
def test_parametric_equals_the_delta_method_in_r(entry, tmp_path):
    Parametric(family=entry["family"], formula=entry["formula"]).fit(X, Y).save(tmp_path / "m")
    limits = load_model(tmp_path / "m").survival_interval(NEW, TIMES, since=entry["since"])
    np.testing.assert_allclose(limits, [entry["lower"], entry["upper"]], atol=1e-5, rtol=0)


def test_no_row_can_be_worked_back_from_what_cox_keeps():
    """Sums at every event time would give back the last patient, and so each one before."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(65, 3))).add_prefix("x")
    model = CoxPH().fit(table, make_outcome(np.arange(1, 66), np.ones(65, bool)))
    (kept,) = model.hazard_variances_
    means = np.diff(kept.feature_sums, axis=0) / np.diff(kept.checkpoints)[:, None]
    distances = np.linalg.norm(means[:, None] - model.encoding_.transform(table), axis=2)
    assert len(means) == 6
    assert distances.min() > 0.05
    assert np.isnan(model.survival_interval(table, [55, 56, 64])[0][0]).tolist() == [
        False,
        True,
        True,
    ]


def test_a_stratum_of_few_patients_keeps_no_sums():
    table = X.assign(site=np.where(X.index < 9, "small", "large"))
    model = CoxPH(formula="age + strata(site)").fit(table, Y)
    assert model.hazard_variances_[1] is None
    assert np.isnan(model.survival_interval(table, 730)[0][:, 0]).tolist() == (X.index < 9).tolist()


@pytest.mark.parametrize("kind", [CoxPH, Parametric])
def test_a_row_with_a_new_label_has_none(kind):
    model = kind(formula="age + grade").fit(X, Y)
    with pytest.warns(SurvnetsWarning, match="training rows lack"):
        lower, _ = model.survival_interval(NEW.assign(grade=["IV", *NEW.grade[1:]]), TIMES)
    assert np.isnan(lower[0]).all()
    np.testing.assert_allclose(lower[1:], model.survival_interval(NEW[1:], TIMES)[0])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: CoxPH(alpha=1).fit(X, Y), "penalised"),
        (lambda: Parametric(alpha=1).fit(X, Y), "penalised"),
        (lambda: Search(CoxPH(), {"alpha": [1]}).fit(X, Y), "penalised"),
        (lambda: Search(KaplanMeier()).fit(X, Y), "only Cox and parametric"),
        (lambda: CoxPH().fit(X, Y, groups=X.index // 2), "several rows"),
        (
            lambda: CoxPH().fit(
                X, make_outcome(Y["time"], Y["event"], cause=Y["event"] * (1 + X.index % 2))
            ),
            "competing risks",
        ),
        (lambda: load_model(FIXTURES / "saved/format-1/models/cox"), "format 1"),
        (lambda: load_model(FIXTURES / "saved/format-1/models/parametric"), "format 1"),
    ],
)
def test_a_fit_without_them_says_why(make, reason):
    model = make()
    assert not model.has_intervals
    with pytest.raises(SurvnetsError, match=reason):
        model.unchecked_interval(NEW, TIMES)


def test_predict_gives_them_within_the_follow_up_of_each_stratum(tmp_path):
    table = GBSG.drop(columns="fold")
    table.to_csv(tmp_path / "gbsg.csv", index=False)
    models = {
        "km": KaplanMeier(),
        "cox": Search(CoxPH(formula=PLAIN["formula"]), {"ties": ["efron"]}, strategy="grid"),
        "strata": CoxPH(formula="age + strata(grade)"),
    }
    options = {"cv": 2, "report": False, "tracking": False, "n_jobs": 1, "output": tmp_path / "run"}
    run = train(models, Source(path=tmp_path / "gbsg.csv"), **options)
    given = R["cox"][5]
    with pytest.warns(SurvnetsWarning, match="beyond"):
        found = run.predict(NEW.assign(seen=150.5), [730, 9000], model=["km", "cox"], entry="seen")
    km, cox = (found[found["model"] == name] for name in ("km", "cox"))
    for limit in ("lower", "upper"):
        assert cox[f"{limit}_730"].tolist() == pytest.approx(np.array(given[limit])[:, 2], abs=1e-5)
        assert cox[f"{limit}_9000"].isna().all()
        assert km[f"{limit}_730"].isna().all()

    last_times = table.groupby("grade")["time"].max()
    late = last_times.min() + 1
    with pytest.warns(SurvnetsWarning, match="Some strata"):
        found = run.predict(X.groupby("grade").head(1).sort_values("grade"), [late], model="strata")
    assert found[f"survival_{late}"].isna().tolist() == (last_times < late).tolist()
    assert (found["beyond_follow_up"] == str(late)).tolist() == (last_times < late).tolist()
