import numpy as np
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, stats
from tests.stats.r_calls import assert_close, model_of
from tests.support import hard_input, reference

CURVES = reference("kaplan_meier")


@pytest.mark.parametrize("band", ["log", "log-log"])
@pytest.mark.parametrize("name", CURVES)
def test_curves_match_r(name, band):
    table, y, column = model_of(CURVES[name])
    suffix = band.replace("-", "")
    for group, expected in CURVES[name]["values"].items():
        part = y if group == "all" else y[table[column] == group.partition("=")[2]]
        curve = stats.kaplan_meier(part, band=band)
        steps = curve.table(None if "n_event" in expected else expected["time"])
        for ours, theirs in {
            "time": "time",
            "at_risk": "n_risk",
            "survival": "survival",
            "se": "se",
            "lower": f"lower_{suffix}",
            "upper": f"upper_{suffix}",
            "cumulative_hazard": "nelson_aalen",
            "hazard_se": "nelson_aalen_se",
        }.items():
            assert_close(steps[ours], expected[theirs], 1e-9)
        if "n_event" in expected:
            assert curve.n_events.tolist() == expected["n_event"]
        counts = [expected[key] for key in ("n", "events", "median")]
        summary = curve.summary().replace(np.inf, np.nan).iloc[0]
        assert_close(summary, counts + expected[f"median_ci_{suffix}"], 1e-9)
        mean = curve.rmst(expected["rmst_tau"])
        assert_close([mean.value, mean.se], [expected["rmst"], expected["rmst_se"]], 1e-9)


def test_difference_of_restricted_means():
    table, y, _ = model_of(CURVES["aml_by_group"])
    curves = {name: stats.kaplan_meier(y[part.index]) for name, part in table.groupby("group")}
    first, second = CURVES["aml_by_group"]["values"].values()
    row = stats.rmst_differences(curves, 40).iloc[0]
    assert row["difference"] == pytest.approx(second["rmst"] - first["rmst"])
    margin = 1.959964 * np.hypot(first["rmst_se"], second["rmst_se"])
    assert row["upper"] == pytest.approx(second["rmst"] - first["rmst"] + margin, abs=1e-5)


def test_hard_inputs():
    plain, zero, rare = (
        stats.kaplan_meier(hard_input(name)[1]) for name in ("plain", "time_zero", "rare_events")
    )
    assert [*plain.survival(12), plain.median()] == pytest.approx([0.680100, 20.226], 1e-4)
    assert zero.survival([0, 12]) == pytest.approx([0.98, 0.628989], 1e-4)
    assert rare.median() == np.inf


def test_without_events_the_curve_is_level():
    curve = stats.kaplan_meier(make_outcome([1, 2], [0, 0]))
    assert curve.table([2])[["survival", "lower", "upper"]].values.tolist() == [[1, 1, 1]]
    assert (curve.median(), curve.rmst(2).value) == (np.inf, 2)
    with pytest.warns(SurvnetsWarning, match="past the end of follow-up"):
        curve.rmst(3)


def test_a_risk_set_that_empties_early_draws_a_warning():
    with pytest.warns(SurvnetsWarning, match="before 2 rows have entered"):
        stats.kaplan_meier(make_outcome([1, 5, 6], [1, 1, 0], entry=[0, 2, 2]))


def test_interval_censoring_is_refused():
    with pytest.raises(SurvnetsError, match="interval censoring"):
        stats.kaplan_meier(make_outcome([1], [1], upper=[2]))


def test_an_event_among_the_first_few_entrants_draws_a_warning():
    y = make_outcome([2, *range(10, 40)], [1] * 31, entry=[0, 0, *[5] * 29])
    with pytest.warns(SurvnetsWarning, match="So few have entered by 2"):
        assert stats.kaplan_meier(y).survival(2) == [0.5]
