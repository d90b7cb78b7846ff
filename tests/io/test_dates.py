import pandas as pd
import pytest

from survnets import SurvnetsError, read_table
from survnets.io.dates import holds_dates, read_dates

EXPECTED = [pd.Timestamp("2021-02-01"), pd.NaT, pd.Timestamp("2019-03-25")]


def column(*cells):
    return pd.Series(cells, range(10, 10 + len(cells)), object, "seen")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2021-02-01", "2019-03-25"),
        ("2021/2/1", "2019.03.25"),
        ("2021-02-01T00:00:00Z", "2019-03-25 00:00:00"),
        ("20210201", 20190325),
        ("01/02/2021", "25/03/2019"),
        ("2/1/21", "3/25/19 12:00 AM"),
        ("1.2.2021 00:00", "25.03.2019"),
        ("1 Feb 2021", "March 25, 2019"),
        ("01FEB2021", "25-Mar-19"),
        ("44228", 43549.0),
        (EXPECTED[0], EXPECTED[2].date()),
    ],
)
def test_spellings(first, second):
    dates = read_dates(column(first, None, second))
    assert dates.tolist() == EXPECTED
    assert (dates.name, list(dates.index)) == ("seen", [10, 11, 12])


def test_an_unclear_order_is_refused_until_it_is_declared():
    unclear = column("03/03/2021", "01/02/2021")
    with pytest.raises(SurvnetsError, match=r"'01/02/2021'.*data.date_order=day_first"):
        read_dates(unclear)
    assert read_dates(unclear, "day_first").dt.month.tolist() == [3, 2]
    assert read_dates(unclear, "month_first").dt.month.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["25/03/2019", "03/25/2019"], None, "both orders"),
        (["01/02/2021", "25/03/2019"], "month_first", "month first.*'25/03/2019' in row 12"),
        (["2021-02-30", "2021-25-03"], None, "row 11, '2021-25-03' in row 12"),
        (["2021-02-01", "March 2019", "2019", "soon"], None, "row 12, .*row 13, .*row 14"),
    ],
)
def test_cells_that_are_no_dates_are_named(cells, order, message):
    with pytest.raises(SurvnetsError, match=message):
        read_dates(column(*cells), order)


def test_dates_are_told_from_numbers_and_labels():
    assert holds_dates(column("01/02/2021", None, "2021-02-01"))
    assert not holds_dates(column("20210201", "1.5", "may", "1-2"))
    assert read_dates(column(None, None)).isna().all()


@pytest.mark.parametrize("written", [lambda dates: dates, lambda dates: dates.map(str)])
def test_midnight_in_a_time_zone_is_that_date(written):
    midnights = pd.Series(["2024-01-10", "2024-07-10"], dtype="datetime64[ns, Europe/Berlin]")
    frame = pd.DataFrame({"first": written(midnights), "last": ["2024-01-20", "2024-07-30"]})
    _, y = read_table(frame.assign(event=1), start="first", end="last")
    assert y["time"].tolist() == [10, 20]
