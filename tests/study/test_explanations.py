import numpy as np
import pandas as pd
import pytest

from benchmarks.report import COMPETING
from survnets import SurvnetsError, compare, make_outcome, metrics, simulate, study
from survnets.data import KFold
from survnets.data.cohort import Cohort
from survnets.data.folds import given_folds
from survnets.models import CoxPH, RandomSurvivalForest
from tests.support import data_path, mixed_table

X, Y = mixed_table()


@pytest.mark.parametrize("options", [{}, COMPETING])
def test_importance_with_all_shifts_is_the_mean_over_all_other_rows_values(options):
    data, times = simulate(120, 5, **options), [15, 25]
    model, X, y = CoxPH().fit(data.X, data.y), data.X[:25], data.y[:25]
    cause = options.get("n_causes")

    def brier(table):
        return metrics.brier_score(y, model.predict_curves(table), times, cause=cause).mean()

    shuffled = [brier(X.assign(x1=np.roll(X["x1"], shift))) for shift in range(1, 25)]
    found = study.permutation_importance(model, X, y, times, columns=["x0", "x1"], n_repeats=24)
    assert found["importance"].iloc[-1] == pytest.approx(np.mean(shuffled) - brier(X))


def test_partial_dependence_is_the_mean_risk_at_each_value():
    model = CoxPH().fit(X, Y)
    found = study.partial_dependence(model, X, 20, columns=["site", "x0"])
    assert found["value"][:3].tolist() == ["north", "south", "west"]
    for row in found.itertuples():
        value = row.value if row.column == "site" else float(row.value)
        curves = model.predict_curves(X.assign(**{row.column: value}))
        assert row.risk == pytest.approx(1 - curves.survival(20).mean())


def test_importance_finds_the_true_features_among_many():
    data = simulate(700, 50, random_state=1)
    models = {
        "cox": CoxPH(alpha=20),
        "rsf": RandomSurvivalForest(n_estimators=40, max_features=0.4),
    }
    found = study.mean_importance(compare(models, data.X, data.y, cv=2, explain=True, refit=False))
    cox, forest = (found[found["model"] == name] for name in models)
    assert set(cox["column"][:2]) == {"x0", "x1"}
    assert {"x0", "x1", "x3"} <= set(forest["column"][:4])
    assert {"x0"} <= set(found["column"][found["is_clear"]]) <= {"x0", "x1", "x2", "x3", "x4"}


def test_spreads_groups_and_the_baseline_equal_a_plain_loop():
    folds, score = np.arange(len(Y)) % 2, X["x0"].rename("stage")
    result = compare({"cox": CoxPH()}, X, Y, cv=folds, by="site", baseline=score, explain=True)
    times, at = np.linspace(0, result.grid.horizon, 41), result.grid.quoted[0]
    survival, alone = np.empty((len(Y), 41)), np.empty(len(Y))
    is_known = score.notna().to_numpy()
    for test in (folds == 0, folds == 1):
        survival[test] = CoxPH().fit(X[~test], Y[~test]).predict_curves(X[test]).survival(times)
        fitted = ~test & is_known
        curves = CoxPH().fit(X[["x0"]][fitted], Y[fitted]).predict_curves(X[test])
        alone[test] = 1 - curves.survival(at)[:, 0]
    west = (X["site"] == "west").to_numpy()
    spread = study.curve_spreads(result).set_index("subgroup").loc["west"]
    assert spread["rows"] == west.sum()
    assert spread["spread"] == pytest.approx(np.trapezoid(survival[west].std(0, ddof=1)) / 40)
    baseline = study.HeldOut.of(result, "baseline")
    assert baseline.risk(at) == pytest.approx(alone[is_known])
    found = baseline.subgroup_scores(result.study.scoring.subgroups, at).set_index("subgroup")
    assert found.loc["west", "harrell_c"] == pytest.approx(
        metrics.harrell_c(Y[west & is_known], baseline.risk()[west[is_known]])
    )


def test_repeats_count_each_row_once():
    results = [compare({"cox": CoxPH()}, X, Y, cv=KFold(folds=2, repeats=n)) for n in (1, 2)]
    once, twice = (study.HeldOut.of(compared, "cox").risk() for compared in results)
    assert np.array_equal(once, twice)
    with pytest.raises(SurvnetsError, match="explain=True"):
        study.mean_importance(results[0])


def test_subgroups_name_no_rare_level():
    column = pd.Series(["a"] * 12 + ["b"] * 10 + ["c"] * 9 + ["d"] + [None] * 3)
    assert study.subgroups_of(column).value_counts().to_dict() == {"a": 12, "b": 10, "(other)": 10}
    thirds = study.subgroups_of(pd.Series(np.arange(1.0, 91)))
    assert list(thirds.categories) == ["up to 30.7", "above 30.7, up to 60.3", "above 60.3"]


def test_the_cohorts_description():
    """R: quantile(survfit(Surv(time, status == 0) ~ 1)) on mgus2."""
    table = pd.read_csv(data_path("mgus2.csv"))
    y = make_outcome(table["time"], table["status"] > 0)
    assert study.follow_up_quartiles(y).tolist() == [122, 184, 227]
    assert study.n_parameters(X.assign(constant=1)) == 5 + 2
    cohort, is_old = Cohort.of(table[["sex", "age"]], y), table["age"] > 70
    found = study.balance(cohort, given_folds(cohort, is_old)).iloc[0]
    gap = (table["age"][is_old].mean() - table["age"][~is_old].mean()) / table["age"].std()
    assert (found["column"], found["difference"]) == ("age", pytest.approx(gap, rel=1e-5))
