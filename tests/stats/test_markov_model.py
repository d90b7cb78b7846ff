from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, stats
from survnets.stats.histories import Histories
from survnets.stats.markov_likelihood import exponentials
from survnets.stats.state_graph import Graph
from tests.stats.r_calls import assert_close, rows_of
from tests.support import data_path, reference

MARKOV = reference("markov")
CAV = "1 <-> 2, 2 <-> 3, 1 -> 4, 2 -> 4, 3 -> 4"

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")


def wide(table):
    names = ("relapse", "death")
    return Histories.of_events(
        {name: make_outcome(table[f"{name}_time"], table[name]) for name in names}
    )


def visits(*rows, **options):
    return Histories.of_visits(*zip(*rows, strict=True), **options)


@cache
def panel_fit(name):
    table = rows_of(MARKOV[name]).sample(frac=1, random_state=0)  # the order must not matter
    ends = [] if name == "cav_all_panel" else [4]
    histories = Histories.of_visits(table["id"], table["time"], table["state"], exact_states=ends)
    if name == "cav_donor_age":
        return stats.markov(histories, CAV, table, "donor_decades").at({"donor_decades": 0})
    return stats.markov(histories, CAV)


@pytest.mark.parametrize("name", [name for name in MARKOV if "cav" not in name])
def test_exact_times_match_r(name):
    model, expected = stats.markov(wide(rows_of(MARKOV[name]))), MARKOV[name]["values"]
    summary = model.summary()
    assert summary["observed"].tolist() == list(expected["transitions"].values())
    assert_close(summary["intensity"], expected["intensity"], 1e-9)
    assert_close(summary["se"] / summary["intensity"], expected["se_log_intensity"], 1e-9)
    stays = np.bincount(model.intervals.source, model.intervals.length)
    assert_close(stays, expected["years_in_state"], 1e-9)
    assert_close(model.generator(), expected["Q"], 1e-9)
    assert_close(model.loglik, expected["loglik"], 1e-9)
    for time, matrix in expected["P"].items():
        assert_close(model.transition_matrix(float(time)), matrix, 1e-9)
        assert_close(model.survival(float(time))["survival"], 1 - np.array(matrix)[:2, 2], 1e-9)


@pytest.mark.parametrize("name", [name for name in MARKOV if "cav" in name])
def test_panel_data_match_msm(name):
    model, expected = panel_fit(name), MARKOV[name]["values"]
    edges = (model.graph.sources, model.graph.targets)
    assert -2 * model.loglik == pytest.approx(expected["minus_2_loglik"], abs=1e-4)
    assert_close(model.generator(), expected["Q"], 1e-4)
    assert_close(model.summary()["se"], np.array(expected["Q_se"])[edges], 1e-4)
    stays = model.sojourn_times()
    assert_close(stays["mean"], expected["mean_sojourn"], 1e-4)
    assert_close(stays["se"] / stays["mean"] ** 2, np.diagonal(expected["Q_se"])[:3], 1e-4)
    for time, matrix in expected["P"].items():
        ours = model.transition_probabilities(float(time))["probability"]
        assert_close(ours, np.ravel(matrix[:3]), 1e-4)
    for effects in expected.get("log_hazard_ratio", {}).values():
        assert model.hazard_ratios()["coef"].values == pytest.approx(
            np.array(effects)[edges], abs=1e-4
        )


def test_probability_intervals_match_the_delta_method_in_r():
    """On the logit of the first row of expm(5 Q), with msm's estimates and covariance."""
    ours = panel_fit("cav_exact_death").transition_probabilities(5)[:4]
    assert_close(ours["lower"], [0.486156, 0.120701, 0.075808, 0.222835], 1e-4)
    assert_close(ours["upper"], [0.553024, 0.158496, 0.109343, 0.280582], 1e-4)


def test_covariates_on_exact_times_match_a_poisson_regression_in_r():
    table = pd.read_csv(data_path("rotterdam.csv")).assign(centre=1)
    with pytest.warns(SurvnetsWarning, match="Set aside.*centre"):
        model = stats.markov(wide(table), X=table, formula="age + hormone_therapy + centre")
    assert_close(
        model.hazard_ratios().loc["event-free -> relapse", ["coef", "se"]],
        [[-0.003574007205, 0.002123787697], [0.355859610142, 0.080705284346]],
        1e-6,
    )
    at = model.at({"age": 50, "hormone_therapy": "no"}).summary()["intensity"].iloc[0]
    assert np.log(at) == pytest.approx(-8.171065649503 - 50 * 0.003574007205)


def test_aalen_johansen_matches_r():
    histories = wide(pd.read_csv(data_path("rotterdam.csv")))
    times, shares = histories.aalen_johansen(histories.default_graph())
    assert_close(
        shares[np.searchsorted(times, [1000, 3000], "right") - 1],
        [[0.7110151779, 0.1566888512, 0.1322959709], [0.4580215402, 0.1535981137, 0.3883803461]],
        1e-8,
    )


def test_the_long_form_on_paper():
    """Well for 2 + 1 + 4 units with two falls; ill for 3 + 1 with one recovery and one death."""
    rows = [("a", 0, "well"), ("a", 2, "ill"), ("a", 5, "well"), ("a", 6, "well")]
    rows += [("b", 10, "well"), ("b", 14, "ill"), ("b", 15, "dead")]
    model = stats.markov(visits(*rows, exact=True), "well <-> ill -> dead, well -> dead")
    assert model.summary()["intensity"].to_dict() == pytest.approx(
        {"well -> ill": 2 / 7, "well -> dead": 0, "ill -> well": 1 / 4, "ill -> dead": 1 / 4}
    )
    assert model.sojourn_times()["mean"].tolist() == pytest.approx([3.5, 2])
    times, shares = model.occupancy(4, n_steps=2)
    assert shares[-1] == pytest.approx(expm(model.generator() * times[-1])[0])


def test_delayed_entry_shortens_the_time_at_risk():
    histories = Histories.of_events({"death": make_outcome([4, 6], [1, 0], entry=[1, 5])})
    assert stats.markov(histories).summary()["intensity"].tolist() == pytest.approx([1 / 4])


def test_a_state_that_nobody_reaches_has_no_estimates():
    table = pd.DataFrame({"relapse": 0, "death": [1, 0], "relapse_time": 2, "death_time": 2})
    with pytest.warns(SurvnetsWarning, match="no finite estimate for relapse -> death"):
        model = stats.markov(wide(table))
    assert_close(model.survival(4)["survival"], [np.exp(-1), np.nan], 1e-6)


def test_exponentials_keep_tiny_probabilities():
    generator = Graph.of("a -> b -> c").generator(np.ones(2))
    for time in (1e-9, 1, 300):
        expected = np.exp(-time) * np.array([1, time])
        np.testing.assert_allclose(exponentials(generator * time)[0, :2], expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("last", "exact", "message"),
    [
        (("p7", 1, "c"), True, "Subject p7 goes from a to c at time 1, which the transitions"),
        (("p1", 2, "a"), False, "Subject p1 goes from b to a at time 2, which the transitions"),
        (("p7", 0, "b"), False, "Subject p7 .* no time between"),
        (("p7", 1, "x"), False, "Subject p7 is in the state x"),
        (("p7", None, "b"), True, "missing in row 4"),
    ],
)
def test_a_forbidden_history_is_named(last, exact, message):
    rows = [("p1", 0, "a"), ("p1", 1, "b"), ("p7", 0, "a"), last]
    with pytest.raises(SurvnetsError, match=message):
        stats.markov(visits(*rows, exact=exact), "a -> b -> c")


def test_a_relapse_after_death_is_named():
    table = pd.DataFrame({"relapse": 1, "death": 1, "relapse_time": [1, 3], "death_time": 2})
    with pytest.raises(SurvnetsError, match="Subject 2 goes from death to relapse"):
        stats.markov(wide(table))


def test_states_follow_a_categoricals_order():
    states = pd.Categorical(["ill", "well", "dead"], ["well", "ill", "dead"])
    model = stats.markov(Histories.of_visits([1, 1, 1], [0, 2, 6], states, exact=True))
    assert model.graph.states == ["well", "ill", "dead"]
    assert model.summary()["intensity"].tolist() == pytest.approx([1 / 4, 1 / 2])
