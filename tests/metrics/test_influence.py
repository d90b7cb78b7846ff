import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from survnets import make_outcome, metrics, simulate
from survnets.metrics.influence import harrell_influence
from survnets.metrics.uncertainty import Patients
from tests.support import data_path


@pytest.mark.parametrize("options", [{}, {"n_causes": 2, "late_entry": 0.5}])
def test_an_influence_is_the_derivative_by_the_rows_weight(options):
    """By brute force: one more and one fewer of a row, among 12 copies of all of them."""
    data, cause, copies = simulate(60, 5, **options), options.get("n_causes"), 12
    y = data.y.copy()
    y["time"] = np.ceil(y["time"] / 3) * 3
    if not options:
        y["event"] = y["event"] | (y["time"] < 15)
    grid, everyone = metrics.TimeGrid.of(y), np.tile(np.arange(len(y)), copies)

    def scores(rows):
        curves = data.curves[rows]
        found = {
            (name, None): score.of_cause(y[rows], curves, grid.times, cause=cause)
            for name, score in metrics.SCORES.items()
        }
        for name, metric in (("auc", metrics.time_dependent_auc), ("brier", metrics.brier_score)):
            found[name, grid.quoted[1]] = metric(y[rows], curves, grid.quoted[1], cause=cause)[0]
        return found

    influences = metrics.score_influences(y, data.curves, grid, cause=cause)
    kinds = y["cause"] if options else y["event"]
    for row in np.unique(kinds, return_index=True)[1]:
        more, fewer = scores(np.append(everyone, row)), scores(np.delete(everyone, row))
        for key in more.keys() - {("uno_c", None)}:
            slope = (more[key] - fewer[key]) * copies / 2
            assert influences[key][row] == pytest.approx(slope, rel=0.01, abs=1e-6), key


def test_unos_influences_are_harrells_where_nobody_is_censored():
    data = simulate(50, 5, censoring=0)
    grid = metrics.TimeGrid(1, data.y["time"].max(), (10,))
    y = make_outcome(np.minimum(data.y["time"], grid.horizon), data.y["event"])
    found = metrics.score_influences(y, data.curves, grid)
    assert found["uno_c", None] == pytest.approx(found["harrell_c", None])


def test_the_error_of_harrells_c_is_that_of_r():
    """survival: sqrt(concordance(Surv(time, status > 0) ~ p, reverse=TRUE, cluster=...)$var)."""
    table = pd.read_csv(data_path("mgus2.csv"))
    risk = expit((table["age"] - 70) / 15 + 0.3 * (table["sex"] == "male")).to_numpy()
    influence = harrell_influence(make_outcome(table["time"], table["status"] > 0), risk)
    assert np.linalg.norm(influence) == pytest.approx(0.00973840285648, rel=1e-9)
    sums = Patients(len(table), table.index // 4).sums(influence[None])
    assert np.linalg.norm(sums) == pytest.approx(0.00928378139375, rel=1e-9)
