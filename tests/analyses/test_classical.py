import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.analyses.cox import CoxAnalysis
from survnets.analyses.doubling_time import DoublingTimeAnalysis
from survnets.analyses.km import KaplanMeierAnalysis
from survnets.analyses.markov import MarkovAnalysis
from survnets.analyses.tree import TreeAnalysis
from survnets.data.source import Source
from tests.support import HARD_INPUTS, data_path, reference

VETERAN = data_path("veteran.csv")


@pytest.fixture
def analyse(tmp_path):
    def run(kind, table, **settings):
        if isinstance(table, pd.DataFrame):
            table.to_csv(tmp_path / "table.csv", index=False)
            table = tmp_path / "table.csv"
        analysis = kind.build(settings)
        return analysis.run(analysis.sample(Source(path=str(table))))

    return run


def test_km_stratifies_and_stops_at_the_end_of_follow_up(analyse):
    found = analyse(
        KaplanMeierAnalysis, VETERAN, by="treatment", strata="cell_type", wilcoxon="age"
    )
    tests = reference("logrank")
    expected = [tests[f"veteran_stratified_{name}"]["values"]["p"] for name in ("logrank", "peto")]
    assert found.tables["tests"]["p_value"].tolist() == pytest.approx(expected)
    assert found.tables["wilcoxon_tests"]["statistic"].tolist() == [2175]  # R's W
    short = analyse(KaplanMeierAnalysis, HARD_INPUTS / "censoring_reaches_zero.csv", times=[10, 40])
    assert short.tables["survival"]["survival"].isna().tolist() == [False, True]


def test_groups_sort_by_value_and_one_without_events_still_reads(analyse):
    table = pd.DataFrame(
        {"time": [1, 2, 3, 4], "event": ["dead", "dead", "alive", "alive"], "dose": [10, 10, 2, 2]}
    )
    found = analyse(KaplanMeierAnalysis, table, by="dose", data={"event_value": "dead"})
    medians = found.tables["medians"][["group", "median"]].values.tolist()
    assert medians == [["2", np.inf], ["10", 1.5]]


def test_cox_tells_of_what_it_leaves_out(analyse):
    table = pd.read_csv(HARD_INPUTS / "missing_features.csv")
    table["site"] = np.where(table["event"] == 0, "no/events", "a")
    table.loc[::2, "site"] = "a"
    found = analyse(CoxAnalysis, table, by="site", formula="age + marker")
    site_a = table[table["site"] == "a"]
    assert found.tables["fit"]["left_out"].tolist() == [site_a.isna().any(axis=1).sum()]
    notes = "\n".join(found.notes)
    assert f"site = no/events: these {len(table) - len(site_a)} rows are left out" in notes
    assert f"of {len(site_a)} rows are left out for missing values" in notes


def test_cox_takes_weights_out_of_the_features(analyse):
    table = pd.read_csv(VETERAN).eval("w = 0.5 + fold / 2")
    kept = ["time", "event", "treatment", "cell_type", "karnofsky", "age", "w"]
    found = analyse(CoxAnalysis, table[kept], weights="w")
    expected = reference("cox")["veteran_weights_efron"]["values"]["robust_se"]
    assert found.tables["hazard_ratios"].set_index("term")["se"].to_dict() == pytest.approx(
        expected
    )
    assert "robust" in found.notes[-1]


def test_aft_families_stand_beside_cox(analyse):
    formula = "treatment + cell_type + karnofsky + age"
    table = analyse(CoxAnalysis, VETERAN, formula=formula, aft_families="weibull").tables[
        "p_values"
    ]
    expected = reference("aft")["veteran_weibull"]["values"]["p"]
    assert table["weibull"].tolist() == pytest.approx([expected[n] for n in table["term"]], 1e-4)


def test_separation_is_drawn_without_a_hazard_ratio(analyse):
    found = analyse(CoxAnalysis, HARD_INPUTS / "separation.csv")
    words = [text.get_text() for text in found.figures["hazard_ratios"].axes[1].texts]
    assert words.count("no finite estimate") == 1


def test_a_tree_without_splits_says_so(analyse):
    found = analyse(TreeAnalysis, VETERAN, data={"features": ["treatment"]})
    assert found.tables["leaves"]["rule"].tolist() == ["all"]
    assert "No split is worth keeping" in found.notes[0]


def test_markov_reads_dated_records(analyse):
    table = pd.DataFrame(
        {
            "id": ["007", "007", "7", "7"],
            "time": ["2020-01-01", "2020-01-11", "2021-03-01", "2021-03-31"],
            "state": ["well", "dead", "well", "well"],
        }
    )
    found = analyse(MarkovAnalysis, table, state="state", exact=True, data={"id": "id"})
    assert found.tables["intensities"]["intensity"].tolist() == pytest.approx([1 / 40])


def test_doubling_times_from_dates_whose_order_one_column_shows(analyse):
    """1 February to 1 May 2021 is 89 days, in which the diameter doubles: three doublings."""
    table = pd.DataFrame(
        {"first_date": ["01/02/2021", "13/02/2021"], "second_date": "01/05/2021"}
    ).assign(first_major=4, first_minor=2, second_major=[8, 3], second_minor=2)
    found = analyse(DoublingTimeAnalysis, table, families=[])
    times = found.tables["doubling_times"]["spherical_exponential"]
    assert times.tolist() == pytest.approx([89 / 3, np.inf])
    assert found.tables["tumours"]["shrank"].tolist() == [1] * 4
    with pytest.raises(SurvnetsError, match="date_order"):
        analyse(DoublingTimeAnalysis, table[:1])


def test_doubling_times_are_ranked(analyse):
    truth = np.random.default_rng(0).lognormal(5, 0.3, 40)
    after = 2 ** (100 / truth / 3)
    table = pd.DataFrame({"second_major": after, "second_minor": after})
    table = table.assign(days=100, first_major=1, first_minor=1)
    families = ["exponential", "lognormal"]
    found = analyse(DoublingTimeAnalysis, table, interval="days", families=families)
    best = found.tables["best_distributions"]
    assert best["by_aic"].tolist() == ["lognormal"] * 12
    assert best["q95"][0] == pytest.approx(
        np.exp(np.log(truth).mean() + 1.6448536 * np.log(truth).std())
    )


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (KaplanMeierAnalysis, {"by": "age"}, "too many for a curve each"),
        (KaplanMeierAnalysis, {"strata": "cell_type"}, "as in by=arm"),
        (CoxAnalysis, {"formula": "age + time"}, "'time' is the time"),
        (
            CoxAnalysis,
            {"formula": "age + strata(cell_type)", "aft_families": "weibull"},
            "no strata",
        ),
        (MarkovAnalysis, {}, "Say where the states are"),
        (DoublingTimeAnalysis, {}, "analysis.first_date=COLUMN"),
    ],
)
def test_mistakes_are_named(analyse, kind, settings, message):
    with pytest.raises(SurvnetsError, match=message):
        analyse(kind, VETERAN, **settings)


@pytest.mark.parametrize("levels", [["low", "medium", "high"], [30, 10, 20]])
def test_groups_follow_the_declared_order_of_categories(levels):
    """Each group's three rows die at k, 2k and 3k, so its median is 2k."""
    low, medium, high = levels
    dose = pd.Categorical(np.repeat([high, low, medium], 3), [low, 0, medium, high])
    table = pd.DataFrame({"time": [1, 2, 3, 5, 10, 15, 3, 6, 9], "event": 1, "dose": dose})
    analysis = KaplanMeierAnalysis(by="dose")
    found = analysis.findings(analysis.sample(Source(frame=table)))
    labels = [str(level) for level in levels]
    assert found.tables["medians"]["group"].tolist() == labels
    assert found.tables["medians"]["median"].tolist() == [10, 6, 2]
    assert found.tables["restricted_mean_differences"]["against"][0] == labels[0]
    assert [text.get_text() for text in found.figures["survival"].legends[0].texts] == labels
