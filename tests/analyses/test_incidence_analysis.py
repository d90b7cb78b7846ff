import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome, stats
from survnets.analyses.incidence import IncidenceAnalysis
from survnets.data.source import Source
from tests.support import data_path, reference

LABELS = ["liver transplant", "death / other"]
PBC = pd.read_csv(data_path("pbc.csv"))[["time", "status", "age", "sex", "edema"]]
PBC["status"] = np.array(["alive", *LABELS])[PBC["status"]]


@pytest.fixture
def analyse(tmp_path):
    def run(table=PBC, **settings):
        table.to_csv(path := tmp_path / "table.csv", index=False)
        analysis = IncidenceAnalysis.build(settings)
        return analysis.run(analysis.sample(Source(path=str(path), event="status", causes=LABELS)))

    return run


def test_the_causes_keep_their_labels_and_order(analyse):
    found = analyse(by="sex", times=[1000, 2000, 3000, 4000], variance="aalen")
    expected = reference("competing_risks")["pbc"]["values"]
    men = found.tables["incidence"].query("group == 'male'")
    assert men["incidence"].values == pytest.approx(np.ravel(expected["by_group"]["male"]["cif"]))
    assert men["se"].values == pytest.approx(np.ravel(expected["by_group"]["male"]["se_aalen"]))
    assert found.tables["gray_tests"]["p_value"].values == pytest.approx(expected["gray_test"]["p"])
    assert all(table["cause"].unique().tolist() == LABELS for table in found.tables.values())
    assert "fine_gray_death_other" in found.figures
    assert "Rows counted as censored, being none of data.causes: 'alive' 232." in found.notes

    deaths = make_outcome(PBC["time"], PBC["status"] == LABELS[1])
    ours = found.tables["cause_specific_cox"].set_index("cause").loc[LABELS[1], "coef"]
    assert ours.values == pytest.approx(stats.cox(PBC, deaths, "age + sex + edema").coef.values)


def test_strata_reach_the_test(analyse):
    table = pd.read_csv(data_path("mgus2.csv")).eval("era = diagnosis_year // 10")
    table = table.assign(
        time=np.ceil(table["time"] / 12), status=np.array(["-1", *LABELS])[table["status"]]
    )
    tests = analyse(table, by="era", strata="sex", formula="age").tables["gray_tests"]
    expected = reference("incidence")["gray_heavy_ties"]["values"]["statistic"]
    assert tests["chi_square"].values == pytest.approx(expected)


def test_a_cause_that_the_rows_lack_has_no_incidence(analyse):
    found = analyse(by="sex", where="age > 60", times=[1000, 9000])
    assert found.tables["events"].query("cause == 'liver transplant'")["events"].tolist() == [0, 0]
    assert found.tables["incidence"]["incidence"][:2].fillna(-1).tolist() == [0, -1]
    assert found.tables["fine_gray"]["cause"].unique().tolist() == LABELS[1:]
    assert "liver transplant has no events, and so no regression." in found.notes


def test_a_table_without_features_gets_its_curves(analyse):
    assert set(analyse(PBC[["time", "status"]]).tables) == {"events", "incidence", "curves"}


def test_delayed_entry_leaves_out_what_cannot_take_it(analyse):
    found = analyse(
        PBC.assign(seen=PBC["time"] * (PBC.index % 2) / 2), by="sex", data={"entry": "seen"}
    )
    assert set(found.tables) == {"events", "incidence", "curves", "cause_specific_cox"}
    assert "Gray's test and Fine-Gray take no delayed entry, and are left out." in found.notes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": {"causes": None}}, "List the values of column 'status'"),
        ({"data": {"causes": ["liver transplant", "deth"]}}, "never holds the event value 'deth'"),
        ({"data": {"event": "outcome"}}, "Name the right one as data.event"),
        ({"formula": "agee"}, "Did you mean 'age'"),
        ({"formula": "sex", "where": "sex == male"}, "varies|one level"),
        ({"strata": "sex"}, "as in by=arm"),
    ],
)
def test_a_mistake_is_named(analyse, settings, message):
    with pytest.raises(SurvnetsError, match=message):
        analyse(**settings)
