"""A Series beside an outcome is never paired with it by position."""

import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome, metrics, study
from survnets.models import CoxPH
from tests.support import FIXTURES

CALLS = {
    "harrell_c": lambda y, risk: metrics.harrell_c(y, risk),
    "uno_c": lambda y, risk: metrics.uno_c(y, risk, 24),
    "auc": lambda y, risk: metrics.time_dependent_auc(y, risk, 24)[0],
    "calibration": lambda y, risk: metrics.calibration(y, risk, 24).slope.value,
    "net_benefit": lambda y, risk: metrics.net_benefit(y, risk, 24, 0.4)[0],
}


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(FIXTURES / "real-files" / "clean.csv")


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_risks_in_another_order_or_of_other_patients_are_refused(table, call):
    y, risk = make_outcome(table["time"], table["event"]), table["age"] / 120
    assert call(y, risk) == call(y, risk.to_numpy())
    with pytest.raises(SurvnetsError, match="the index of y in another order"):
        call(y, risk.sort_values())
    with pytest.raises(SurvnetsError, match="another index than y"):
        call(y, risk.rename("patient {}".format))


def test_groups_in_another_order_are_refused(table):
    X, y = table[["age", "size"]], make_outcome(table["time"], table["event"])
    model, groups = CoxPH().fit(X, y), pd.Series(table.index // 2)[::-1]
    with pytest.raises(SurvnetsError, match="groups has the index"):
        metrics.calibration(y, model.predict_curves(X), 24, groups=groups)
    with pytest.raises(SurvnetsError, match="groups has the index"):
        metrics.d_calibration(y, model.predict_curves(X), groups=groups)
    with pytest.raises(SurvnetsError, match="groups has the index"):
        study.permutation_importance(model, X, y, groups=groups)
