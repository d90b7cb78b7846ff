"""What must not matter: how a file is saved, row and column order, the unit of time, a scale."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survnets import SurvnetsError, make_outcome, metrics, read_table, simulate
from survnets.curves import ProportionalCurves
from survnets.models import CoxPH, KaplanMeier, RandomSurvivalForest
from survnets.study.leakage import audit

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
seeds = st.integers(0, 2**16)
# Powers of two change no bit but the exponent, so that ties stay ties.
units = st.integers(-10, 12).map(lambda power: 2.0**power)

LABELS = ["Zürich", "São Paulo", 'the "old" ward', "a, b; c", "=1+1", None]
patients = st.lists(
    st.tuples(
        st.integers(0, 10**6).map(lambda n: n / 100),
        st.booleans(),
        st.none() | st.integers(-(10**10), 10**10).map(lambda n: n / 1000),
        st.sampled_from(LABELS),
    ),
    max_size=12,
).map(lambda rows: [(1.5, True, 0.25, "Aarau"), *rows])
savings = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "line_end": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "gap": st.sampled_from(["", "NA", "n/a", "NULL"]),
        "events": st.sampled_from([("0", "1"), ("No", "YES"), ("false", "True")]),
        "padding": st.sampled_from(["", " "]),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "title": st.sampled_from([[], [["Export of May"], []]]),
        "columns": st.permutations(range(4)),
    }
)


def saved(rows, how):
    def cell(value):
        if isinstance(value, bool):
            return how["events"][value]
        if isinstance(value, float):
            return f"{value:,}".translate(dict(zip(b".,", how["marks"], strict=True)))
        return how["gap"] if value is None else value

    lines = [list(map(how["case"], ("time", "event", "dose", "site"))), *rows]
    lines = [[cell(line[index]) + how["padding"] for index in how["columns"]] for line in lines]
    options = {"delimiter": how["separator"], "lineterminator": how["line_end"]}
    csv.writer(text := io.StringIO(), quoting=how["quoting"], **options).writerows(
        [*how["title"], *lines]
    )
    return text.getvalue().encode(how["encoding"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


@settings(seeded, max_examples=60)
@given(patients, savings)
@pytest.mark.slow
def test_a_table_reads_back_however_it_is_saved(path, rows, how):
    path.write_bytes(saved(rows, how))
    X, y = read_table(path, features=["dose", "site"])
    time, event, dose, site = zip(*rows, strict=True)
    assert y.tolist() == list(zip(event, time, strict=True))
    assert np.array_equal(X["dose"], np.array(dose, float), equal_nan=True)
    assert tuple(X["site"]) == site


@settings(seeded, max_examples=60)
@given(st.lists(st.sampled_from([*'10,,,;."-\n\n \xe9', "NA", "1/2/20", "\n3,1,"]), max_size=25))
def test_any_text_is_read_or_refused_in_words(path, pieces):
    path.write_bytes(("time,event,x\n2,1,3\n" + "".join(pieces)).encode())
    try:
        X, y = read_table(path)
    except SurvnetsError:
        return
    assert len(X) == len(y)
    assert y[0].tolist() == (True, 2)


def cohort(seed):
    """With tied times."""
    data = simulate(50, 5, random_state=seed)
    X = data.X.iloc[:, :3].assign(arm=np.random.default_rng(seed).choice(["a", "b"], 50))
    return X, make_outcome(np.ceil(data.y["time"]), data.y["event"])


def in_unit(y, unit):
    return make_outcome(y["time"] * unit, y["event"])


TIMES = np.array([0, 2, 7.5, 20, 60, 1e4])


@seeded
@given(seeds, units, st.floats(1e-6, 1e6), st.sampled_from([-1, 1]), st.floats(-100, 100))
def test_cox_curves_ignore_order_unit_and_scale(seed, unit, scale, sign, shift):
    X, y = cohort(seed)
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(len(y)), rng.permutation(X.columns)
    other = X.assign(x0=sign * scale * (X["x0"] + shift))[columns]
    for model in (KaplanMeier(), CoxPH(), CoxPH(alpha=3, ties="breslow")):
        expected = model.fit(X, y).predict_curves(X)
        found = model.fit(other.iloc[rows], in_unit(y[rows], unit)).predict_curves(other)
        assert found.survival(TIMES * unit) == pytest.approx(expected.survival(TIMES), abs=1e-7)
        assert found.median() == pytest.approx(expected.median() * unit)
        assert found.rmst(20 * unit) == pytest.approx(expected.rmst(20) * unit)


@settings(seeded, max_examples=15)
@given(seeds, units, units)
def test_a_forests_curves_ignore_unit_and_scale_and_the_order_of_new_rows(seed, unit, scale):
    X, y = cohort(seed)
    model, other = (
        RandomSurvivalForest(n_estimators=5, min_samples_leaf=3),
        X.assign(x0=X["x0"] * scale),
    )
    expected = model.fit(X, y).predict_curves(X).survival(TIMES)
    found = model.fit(other, in_unit(y, unit)).predict_curves(other.iloc[::-1, ::-1])
    assert found.survival(TIMES * unit)[::-1] == pytest.approx(expected)
    assert (np.diff(expected) <= 0).all()


def all_scores(y, log_risk, unit):
    knots = np.arange(1.0, 80)
    curves = ProportionalCurves(knots * unit, np.log(knots / 30), log_risk)
    times = np.linspace(*np.quantile(y["time"], [0.1, 0.6]), 9) * unit
    return [score.compute(in_unit(y, unit), curves, times) for score in metrics.SCORES.values()] + [
        *metrics.time_dependent_auc(in_unit(y, unit), curves, times),
        *metrics.brier_score(in_unit(y, unit), curves, times),
    ]


@seeded
@given(seeds, units)
def test_scores_ignore_row_order_and_the_unit_of_time(seed, unit):
    X, y = cohort(seed)
    log_risk, rows = X["x0"].round(1).to_numpy(), np.random.default_rng(seed).permutation(len(y))
    expected = all_scores(y, log_risk, 1)
    assert all_scores(y[rows], log_risk[rows], unit) == pytest.approx(expected, nan_ok=True)


@seeded
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(-3, 3)), max_size=20))
def test_concordance_counts_pairs_on_any_scale_of_risk(rows):
    time, event, risk = map(np.array, zip((0, True, 0), (6, False, 1), *rows, strict=True))
    is_later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    wins = (np.sign(risk[:, None] - risk) + 1) / 2
    expected, y = wins[event[:, None] & is_later].mean(), make_outcome(time, event)
    assert metrics.harrell_c(y, np.exp(risk)) == pytest.approx(expected)
    assert metrics.harrell_c(y, -1e9 * risk) == pytest.approx(1 - expected)


@settings(seeded, max_examples=15)
@given(seeds, units, units)
def test_the_audit_ignores_order_unit_and_scale(seed, unit, scale):
    X, y = cohort(seed)
    X, rows = X.assign(leak=y["time"]), np.random.default_rng(seed).permutation(len(y))
    other = X.assign(leak=-scale * X["leak"]).iloc[rows, ::-1]
    found, expected = (
        result.summary().set_index("column").sort_index()
        for result in (audit(other, in_unit(y[rows], unit)), audit(X, y))
    )
    pd.testing.assert_frame_equal(found, expected)
