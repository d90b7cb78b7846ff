import re

import numpy as np
import pytest

from survnets import SurvnetsError
from survnets.data import Source
from survnets.data.table import rows_left_out


def table(events, name="event", times=None):
    rows = zip(times or range(1, len(events) + 1), events, strict=True)
    return f"time,{name},x\n" + "".join(f"{time},{event},0.5\n" for time, event in rows)


@pytest.mark.parametrize(
    ("events", "value", "expected"),
    [
        (["Dead", "alive", "DEAD "], "dead", [True, False, True]),
        (["\uff44\uff45\uff41\uff44", "alive", "dead"], "dead", [True, False, True]),
        ([0, 1, 2], [1, 2], [False, True, True]),
        (["2.00", "1.00", "1.00"], 2, [True, False, False]),
    ],
)
def test_other_codings_need_the_event_value(read, events, value, expected):
    with pytest.raises(SurvnetsError, match=r"'event' holds .*Add data\.event_value="):
        read(table(events))
    assert read(table(events), event_value=value).y["event"].tolist() == expected


@pytest.mark.parametrize("stray", ["daed", "Dead?", "died", "lost", "9"])
@pytest.mark.parametrize("coding", [{"event_value": "dead"}, {"causes": ["relapse", "dead"]}])
def test_a_second_value_that_would_be_censored_is_refused(read, stray, coding):
    text = table(["dead", "well", stray, "well", *(["relapse"] if "causes" in coding else [])])
    with pytest.raises(SurvnetsError, match=f"'{re.escape(stray)}' in row 3.*data.censored"):
        read(text, **coding)
    with pytest.raises(SurvnetsError, match=f"'{re.escape(stray)}' in row 3"):
        read(text, censored="well", **coding)
    assert read(text, censored=["well", stray], **coding).y["event"][:4].tolist() == [1, 0, 0, 0]


def test_the_one_value_that_censored_leaves_is_the_event(read):
    text = table(["Alive", "Dead", "Lost", "Dead"])
    assert read(text, censored=["alive", "lost"]).y["event"].tolist() == [0, 1, 0, 1]
    with pytest.raises(SurvnetsError, match="holds Dead, Lost, and it is not clear"):
        read(text, censored="alive")
    with pytest.raises(SurvnetsError, match=r"in data\.censored and in data\.event_value"):
        read(text, censored=["alive", "dead"], event_value="dead")


def test_a_value_that_the_filter_rules_out_needs_no_declaration(read):
    assert read(table([1, 9, 0]), where="event != 9").y.tolist() == [(True, 1), (False, 3)]


def test_the_override_is_quoted_for_the_shell(read):
    with pytest.raises(SurvnetsError, match=r"'data\.event_value=died of disease'"):
        read(table(["died of disease", "well"]))


@pytest.mark.parametrize("name", ["censored", "Alive", "isAlive", "CNSR", "os_cens", "event-free"])
def test_a_name_that_says_the_opposite_is_refused(read, name):
    text = table(["yes", "no"], name)
    with pytest.raises(SurvnetsError, match=r"yes means no event\. If so, add data.event_value=no"):
        read(text, event=name)
    assert read(text, event=name, event_value=False).y["event"].tolist() == [False, True]


@pytest.mark.parametrize("name", ["dead", "survival_status", "Disease free survival status"])
def test_other_names_are_taken_as_they_are(read, name):
    assert read(table([1, 0], name), event=name).y["event"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table([1, 0], times=[1, -2]), {}, "'time' is negative in row 2"),
        (table([1, 0], times=["", 2]), {}, "'time' is missing in row 1"),
        (table([1, 0], times=[1, "-"]), {}, "'time' is not known: '-' in row 2"),
        (table([1, 0], times=[1, "inf"]), {}, "'time' .*'inf' in row 2"),
        (table([1, 0], times=["2020-01-01"] * 2), {}, "data.start and data.end"),
        (table([1, "NA"]), {}, "'event' is missing in row 2"),
        (table(["dead", "Unknown"]), {"event_value": "dead"}, "'Unknown' in row 2"),
        (table([1, 0, 11, 0]), {}, "'11' in row 3"),
        (table([0, 0]), {}, "No row has an event in column 'event'"),
        (table([1, 2]), {"event_value": 3}, "never holds the event value '3'"),
        (table([1, 0]), {"event": "time"}, "data.time and data.event both"),
        (table([1, 0]), {"entry": "x", "time": "x"}, "data.time and data.entry both"),
        (table([1, 0], times=[1, 0.5]), {"entry": "x"}, "not before the time in row 2"),
        (table([1, 0]), {"start": "x"}, "both data.start and data.end"),
        (table([1, 0]), {"landmark": 1}, "No row has an event after the landmark of 1"),
        (table([1, 0]), {"landmark": 2}, "Lower data.landmark"),
    ],
)
def test_a_wrong_outcome_is_refused_by_column_and_row(read, text, options, message):
    with pytest.raises(SurvnetsError, match=message):
        read(text, **options)


def test_some_rows_are_judged_by_the_whole_files_coding_and_named_by_its_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text(table([2, 1, 1, 1], times=[1, 2, 3, -4]))
    cells = Source(path=str(path)).read_cells()
    with pytest.raises(SurvnetsError, match="holds 1, 2"):
        Source().read_outcome(cells[1:3])
    assert not Source(event_value="2").read_outcome(cells[1:3])["event"].any()
    with pytest.raises(SurvnetsError, match="negative in row 4"):
        Source(event_value="2").read_outcome(cells[2:])


DATES = "from,to,event\n01/02/2020,01/03/2020,1\n05/06/2019,05/06/2020,0\n"
SPAN = {"start": "from", "end": "to"}


def test_follow_up_from_dates_needs_their_order(read):
    with pytest.raises(SurvnetsError, match=r"data\.date_order=day_first"):
        read(DATES, **SPAN)
    assert read(DATES, **SPAN, date_order="day_first").y["time"].tolist() == [29, 366]
    weeks = read(DATES, **SPAN, date_order="month_first", unit="weeks")
    assert (weeks.y["time"].tolist(), weeks.X.shape) == ([1 / 7, 366 / 7], (2, 0))


def test_one_date_shows_the_order_of_both_columns(read):
    text = DATES + "10/01/2020,13/01/2020,1\n"
    assert read(text, **SPAN, landmark=9).y["time"].tolist() == [20, 357]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("13/01/2020,12/01/2020,1", "before that in 'from' in row 3"),
        ("13/01/2020,,1", "'to' is missing in row 3.*date of last contact"),
    ],
)
def test_wrong_dates(read, row, message):
    with pytest.raises(SurvnetsError, match=message):
        read(DATES + row, **SPAN)


def test_a_landmark_keeps_those_at_risk_and_counts_from_there(read):
    text = "time,event,entry\n5,1,0\n12,1,0\n20,0,3\n30,1,14\n"
    found = read(text, landmark=12, entry="entry")
    assert found.y.tolist() == [(False, 8, 0), (True, 18, 2)]
    assert (list(found.X.index), rows_left_out(found.cells)) == (
        [2, 3],
        {"had ended by the landmark": 2},
    )


def test_an_interval_is_open_where_its_upper_bound_is_empty_or_infinite(read):
    y = read("low,high\n1,3\n2,\n4,Inf\n", time="low", upper="high").y
    assert y.tolist() == [(True, 1, 3), (False, 2, np.inf), (False, 4, np.inf)]


def test_unknown_is_an_event_where_the_user_says_so(read):
    text = table(["alive", "cancer", "unknown", "stroke"])
    causes = {"cancer": "cancer", "other": ["stroke", "unknown"]}
    assert read(text, causes=causes).y["cause"].tolist() == [0, 1, 2, 2]
    coding = {"event_value": ["cancer", "unknown"], "censored": ["alive", "stroke"]}
    assert read(text, **coding).y["event"].tolist() == [0, 1, 1, 0]
    with pytest.raises(SurvnetsError, match="not known: 'unknown' in row 3"):
        read(text, causes=["cancer", "stroke"])
