"""What every function of ``stats`` and ``distributions`` makes of pandas, polars and Arrow."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from survnets import SurvnetsError, distributions, make_outcome, stats
from tests.support import FIXTURES

TABLE = pd.read_csv(FIXTURES / "real-files" / "clean.csv").assign(w=2.0)
X, OTHER = TABLE[["age", "size"]], TABLE.sample(frac=1, random_state=0)
Y = make_outcome(TABLE["time"], TABLE["event"])
CAUSES = make_outcome(TABLE["time"], TABLE["event"], cause=TABLE["event"] * (1 + TABLE.index % 2))
DAYS = pd.to_timedelta([12, 24], unit="D")


def histories():
    return stats.Histories.of_events({"death": Y})


MISALIGNED = {
    "km weights": lambda: stats.kaplan_meier(Y, weights=OTHER["w"]),
    "km clusters": lambda: stats.kaplan_meier(Y, clusters=OTHER["arm"]),
    "logrank groups": lambda: stats.logrank(Y, OTHER["arm"]),
    "logrank strata": lambda: stats.logrank(Y.copy(), TABLE["arm"], strata=OTHER["sex"]),
    "pairwise": lambda: stats.pairwise_logrank(Y, TABLE["grade"], weights=OTHER["w"]),
    "wilcoxon": lambda: stats.wilcoxon(TABLE["age"], OTHER["arm"]),
    "cox X": lambda: stats.cox(OTHER, Y, "age"),
    "cox weights": lambda: stats.cox(X, Y, weights=OTHER["w"]),
    "fine_gray": lambda: stats.fine_gray(OTHER, CAUSES, "age"),
    "gray": lambda: stats.gray_test(CAUSES, OTHER["arm"]),
    "tree": lambda: stats.survival_tree(X, Y, folds=OTHER["grade"]),
    "visits": lambda: stats.Histories.of_visits(TABLE["age"], OTHER["time"], TABLE["arm"]),
    "events": lambda: stats.Histories.of_events(
        {"relapse": Y, "death": make_outcome(OTHER["time"], OTHER["event"])}
    ),
    "markov": lambda: stats.markov(histories(), X=OTHER, formula="age"),
    "growth": lambda: stats.doubling_times(TABLE["time"], *[TABLE["age"]] * 3, OTHER["age"]),
    "fit X": lambda: distributions.fit("weibull", Y, OTHER, formula="age"),
    "fit weights": lambda: distributions.fit("weibull", Y, weights=OTHER["w"]),
    "given": lambda: distributions.given("weibull", scale=TABLE["age"], shape=OTHER["w"]),
}
DURATIONS = {
    "km table": lambda: stats.kaplan_meier(Y).table(DAYS),
    "km hazard": lambda: stats.kaplan_meier(Y).cumulative_hazard(DAYS),
    "km at risk": lambda: stats.kaplan_meier(Y).at_risk(DAYS),
    "km horizon": lambda: stats.kaplan_meier(Y).rmst(DAYS.to_numpy()[0]),
    "km pandas horizon": lambda: stats.kaplan_meier(Y).rmst(DAYS[0]),
    "km list": lambda: stats.kaplan_meier(Y).survival(list(DAYS)),
    "cox": lambda: stats.cox(X, Y).survival(X, DAYS),
    "incidence": lambda: stats.cumulative_incidence(CAUSES).incidence(DAYS),
    "incidence table": lambda: stats.cumulative_incidence(CAUSES).table(DAYS),
    "markov": lambda: stats.markov(histories()).survival(DAYS),
    "markov matrix": lambda: stats.markov(histories()).transition_matrix(DAYS.to_numpy()[0]),
    "visits": lambda: stats.Histories.of_visits([1, 1], DAYS, ["well", "ill"]),
    "visit dates": lambda: stats.Histories.of_visits([1, 1], pd.Timestamp(0) + DAYS, [1, 2]),
    "growth": lambda: stats.doubling_times(DAYS, [1, 1], [1, 1], [2, 2], [2, 2]),
    "wilcoxon": lambda: stats.wilcoxon(DAYS, ["a", "b"]),
    "describe": lambda: distributions.describe(DAYS),
    "bands": lambda: distributions.fit("weibull", Y).bands(DAYS),
    "hazard": lambda: distributions.given("exponential", scale=1).hazard(DAYS),
    "density": lambda: distributions.given("exponential", scale=1).density(DAYS),
    "given": lambda: distributions.given("exponential", scale=DAYS),
    "threshold": lambda: distributions.threshold_profile("shifted_lognormal", Y, DAYS),
}
FITS = {
    "cox": lambda X: stats.cox(X, Y, "age + size").survival(X, 24)[0],
    "fine_gray": lambda X: stats.fine_gray(X, CAUSES, "age + size").coef,
    "markov": lambda X: stats.markov(histories(), X=X, formula="age + size").coef,
    "fit": lambda X: distributions.fit("weibull", Y, X, formula="age + size").curves(X).median(),
}


@pytest.mark.parametrize("name", MISALIGNED)
def test_indexes_that_disagree_are_refused(name):
    with pytest.raises(SurvnetsError, match="in another order"):
        MISALIGNED[name]()


@pytest.mark.parametrize("name", DURATIONS)
def test_durations_and_dates_are_refused(name):
    with pytest.raises(SurvnetsError, match="dates or durations"):
        DURATIONS[name]()


@pytest.mark.parametrize("name", FITS)
def test_arrow_and_numbers_as_text_give_the_plain_result(name):
    """The column that no formula uses has a cell that would be refused."""
    unused = ["1"] * (len(X) - 1) + ["see note"]
    as_text = X.assign(age=X["age"].astype(str) + " years", size=X["size"].astype(str), lab=unused)
    for table in (pa.Table.from_pandas(X), as_text, pa.Table.from_pandas(as_text)):
        np.testing.assert_allclose(FITS[name](table), FITS[name](X))


def test_a_tree_reads_numbers_as_text_in_a_later_table():
    tree, as_text = stats.survival_tree(X, Y, prune="none"), X.astype(str) + " mm"
    assert len(set(tree.leaves)) > 1
    assert tree.leaf_of(as_text).tolist() == tree.leaves.tolist()
