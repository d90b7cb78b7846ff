"""What Python users pass, in place of a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from survnets import SurvnetsError, compare, make_outcome, read_table
from survnets.models import CoxPH
from tests.support import HARD_INPUTS

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
SHUFFLED = PLAIN.sample(frac=1, random_state=0)
X = PLAIN[["age", "marker", "treated"]]
Y = make_outcome(PLAIN["time"], PLAIN["event"])
FROM_R = {"age": 0.070525, "marker": 0.497106, "treated": -0.934945}


@pytest.mark.parametrize(
    "call",
    [
        lambda: make_outcome(PLAIN["time"], SHUFFLED["event"]),
        lambda: CoxPH().fit(SHUFFLED[X.columns], Y),
        lambda: CoxPH().fit(X.set_axis(X.index + 5), Y),
        lambda: CoxPH().fit(X, Y, groups=SHUFFLED["age"]),
        lambda: CoxPH().fit(X, Y).score(SHUFFLED[X.columns], Y),
        lambda: compare({"cox": CoxPH()}, X, Y, cv=SHUFFLED["treated"]),
    ],
)
def test_indexes_that_disagree_are_refused(call):
    with pytest.raises(SurvnetsError, match=r"index.*of different patients"):
        call()


def test_rows_that_are_chosen_alike_pass():
    order = SHUFFLED.index.to_numpy()
    assert CoxPH().fit(X.iloc[order], Y[order]).coef_.to_dict() == pytest.approx(FROM_R, rel=1e-4)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_frames_keep_their_column_names(convert):
    model = CoxPH().fit(convert(X), Y)
    assert model.coef_.to_dict() == pytest.approx(FROM_R, rel=1e-4)
    assert model.predict(convert(X[X.columns[::-1]])) == pytest.approx(model.predict(X))
    pd.testing.assert_frame_equal(read_table(convert(PLAIN))[0], X, check_dtype=False)


DAYS = pd.to_timedelta(PLAIN["time"], "D")


@pytest.mark.parametrize("durations", [pl.from_pandas(DAYS), pa.array(DAYS), list(DAYS.to_numpy())])
def test_durations_are_never_read_as_microseconds(durations):
    with pytest.raises(SurvnetsError, match="durations"):
        make_outcome(durations, Y["event"])
    with pytest.raises(SurvnetsError, match="durations"):
        CoxPH().fit(X, Y).predict_curves(X).survival(durations)


@pytest.mark.parametrize("spelt", [str, lambda value: f" {value} ".replace(".", ",")])
def test_numbers_stored_as_text_are_numbers(spelt):
    text = X.map(spelt)
    model = CoxPH().fit(text, Y)
    assert model.coef_.to_dict() == pytest.approx(FROM_R, rel=1e-4)
    assert model.predict(text) == pytest.approx(model.predict(X))


def test_a_stray_cell_among_them_is_refused_and_a_categorical_stays_one():
    with pytest.raises(SurvnetsError, match="'<18' in row 1"):
        CoxPH().fit(X.assign(age=["<18", *map(str, X["age"][1:])]), Y)
    coded = X.assign(treated=pd.Categorical(np.where(X["treated"], "2", "1")))
    assert "treated=2" in CoxPH().fit(coded, Y).coef_
