"""One table, saved as people save it."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from survnets import SurvnetsError
from survnets.io import limits

CLEAN = """\
time,event,âge,platelets,site
12.5,1,61.25,250000,Zürich
3,0,,1200,North East
1040.75,1,-0.5,980,Zürich
7,0,70,1234567,
9,1,55.125,45000,Aarau
"""
X = pd.DataFrame(
    {
        "âge": [61.25, np.nan, -0.5, 70, 55.125],
        "platelets": [250000.0, 1200, 980, 1234567, 45000],
        "site": pd.Series(["Zürich", "North East", "Zürich", None, "Aarau"], dtype=object),
    }
)
Y = [(True, 12.5), (False, 3), (True, 1040.75), (False, 7), (True, 9)]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def grouped(text, mark, quote=""):
    for number in (250000, 1200, 1234567, 45000):
        text = text.replace(str(number), quote + f"{number:,}".replace(",", mark) + quote)
    return text


def each_line(change, text=CLEAN, first=0):
    lines = text.splitlines()
    return "\n".join([*lines[:first], *map(change, lines[first:])])


def workbook(**sheets):
    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


TYPED = pd.read_csv(io.StringIO(CLEAN))
ROWS = [list(TYPED), *TYPED.astype(object).where(TYPED.notna(), None).to_numpy().tolist()]
WRITE_TABLE = """\
"time" "event" "âge" "platelets" "site"
"1" 12.5 1 61.25 250000 "Zürich"
"2" 3 0 NA 1200 "North East"
"3" 1040.75 1 -0.5 980 "Zürich"
"4" 7 0 70 1234567 NA
"5" 9 1 55.125 45000 "Aarau"
"""
GAPS = ["NA", "n/a", "NaN", "NULL", "#N/A", ".", "?", "-", "--", "missing"]
GAPS += ["'--", "'-", "[Not Available]", "[NOT APPLICABLE]", "[Unknown]", "(missing)", "<NA>"]
NO_NUMBERS = ["Unknown", "None", "Not Reported", "not_applicable"]
FORMS = {
    "write.table": WRITE_TABLE,
    "write.table with decimal commas": WRITE_TABLE.replace(".", ","),
    "write.table with commas": WRITE_TABLE.replace(" ", ",").replace("h,E", "h E"),
    "write.table without row names": each_line(lambda line: line[4:], WRITE_TABLE, first=1),
    "row names without quotes": each_line(
        lambda line: f"S{line.split(',')[0]},{line}", first=1
    ).replace(",", "\t"),
    "aligned by spaces": WRITE_TABLE.replace(" ", "   ").replace("h   E", "h E"),
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(";", '","') + '"', GERMAN),
    "thousands commas": grouped(CLEAN, ",", '"').replace("1040.75", '"1,040.75"'),
    "thousands points": grouped(GERMAN, ".").replace("1040", "1.040"),
    "thousands spaces": grouped(GERMAN, "\N{NARROW NO-BREAK SPACE}"),
    "thousands apostrophes": grouped(CLEAN, "'"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": 'Cohort, as of "May"\n\nTime,09:30\n' + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n3,", "\n\n  \n,,,,\n3,") + ",,,,\n",
    "empty columns": each_line(lambda line: f",{line},,"),
    "a last separator on the rows alone": each_line(lambda line: f"{line},", first=1),
    "short rows": CLEAN.replace("1234567,", "1234567"),
    "spaces": CLEAN.replace(",", " , ").replace("North East", '"North \N{NO-BREAK SPACE}East"'),
    "letter case": CLEAN.replace("time,event", "Time,EVENT").replace("980,Zürich", "980,ZÜRICH"),
    "yes and no": CLEAN.replace(",1,", ",Yes,").replace(",0,", ",no,"),
    "true and false": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
    "1.0": CLEAN.replace(",1,", ",1.0,"),
    **{
        f"missing as {gap}": CLEAN.replace(",,", f",{gap},").replace("7,\n", f"7,{gap}\n")
        for gap in GAPS
    },
    **{f"no number as {gap}": CLEAN.replace(",,", f",{gap},") for gap in NO_NUMBERS},
    "workbook": workbook(Data=ROWS),
    "workbook with notes": workbook(
        Notes=[["Read me"]], Data=[["Cohort"], [], *([None, *row] for row in ROWS)]
    ),
    "workbook of text": workbook(Data=[line.split(";") for line in GERMAN.splitlines()]),
    "workbook of both": workbook(Data=[ROWS[0], ["12,5", 1, "61,25", *ROWS[1][3:]], *ROWS[2:]]),
}


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X, X, check_exact=True)
    assert table.y.tolist() == Y


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    assert_clean(read(FORMS[form]))


def test_r_escapes_a_quotation_mark_with_a_backslash(read):
    text = WRITE_TABLE.replace("Aarau", 'the \\"old ward\\" 2')
    assert read(text).X["site"][4] == 'the "old ward" 2'


def test_parquet(read):
    assert_clean(read(TYPED.to_parquet(), "table.PARQUET"))
    assert_clean(read(TYPED.assign(site=TYPED["site"] + " ").to_parquet(), "table.parquet"))
    assert_clean(read(TYPED.astype("string").set_index("time").to_parquet(), "table.parquet"))


def test_a_sheet_is_chosen_where_several_could_be_meant(read):
    book = workbook(Old=ROWS[:3], New=ROWS)
    with pytest.raises(SurvnetsError, match=r"sheets Old, New.*data.sheet=Old"):
        read(book)
    assert_clean(read(book, sheet="new"))
    assert_clean(read(book, sheet=2))
    with pytest.raises(SurvnetsError, match="Did you mean 'New'"):
        read(book, sheet="Nev")


def test_a_cell_merged_over_rows_holds_for_each(read):
    book = Workbook()
    for row in [[], [None, "time", "event", "site"], [None, 1, 1, "a"], [None, 2, 1], [None, 3, 0]]:
        book.active.append(row)
    book.active.merge_cells("D3:D4")
    book.save(content := io.BytesIO())
    assert read(content.getvalue()).X["site"].tolist() == ["a", "a", None]


def test_another_code_page_is_named(read):
    text = CLEAN.replace("Aarau", "Łódź")
    assert read(text.encode("cp1250"), encoding="cp1250").X["site"][4] == "Łódź"
    with pytest.raises(SurvnetsError, match="no encoding 'polish'"):
        read(text, encoding="polish")


def test_columns_are_named_in_any_case_and_spacing(read):
    table = read(CLEAN.replace("time", "OS  Months"), time="os_months", drop=["ÂGE", "Site"])
    assert (list(table.X), table.y.tolist()) == (["platelets"], Y)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (['"1,234"', "56"], ",", 1234),
        (["1.234", "56"], ",", 1.234),
        (["1,234", "56"], ";", 1.234),
        (["1.234", "5,6"], ";", 1234),
        (["1,234", "5.6"], "\t", 1234),
    ],
)
def test_three_digits_after_a_mark(read, cells, separator, expected):
    lines = ["time|event|x", *(f"5|1|{cell}" for cell in cells)]
    assert read("\n".join(lines).replace("|", separator)).X["x"][0] == expected


@pytest.mark.parametrize(
    ("separator", "cell", "thousands"), [(";", "1.234", "comma"), ("\t", "1,234", "point")]
)
def test_a_decimal_mark_in_doubt_is_refused_until_it_is_named(read, separator, cell, thousands):
    text = f"time|event|x\n5|1|{cell}\n6|1|56".replace("|", separator)
    with pytest.raises(SurvnetsError, match=f"'x' .*'{cell}' in row 1.*data.decimal="):
        read(text)
    assert read(text, decimal=thousands).X["x"].tolist() == [1234, 56]
    assert read(text, drop=["x"]).X.shape == (2, 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-0.5", "<0.5"), "'âge' .*'<0.5' in row 3"),
        (GERMAN.replace("980", "980 mg"), "'platelets' .* but has '980 mg' in row 3\\."),
        (CLEAN.replace("-0.5", "ND"), "'âge' .*'ND' in row 3"),
        (CLEAN.replace("-0.5", "inf"), "'âge' .*'inf' in row 3"),
        (CLEAN.replace("site\n", "site\nmonths,,years,/µl,\n"), "Row 1 .*'years' under 'âge'"),
        (CLEAN + "1072.25,3,,,Total\n", "Row 6 .*'Total' under 'site', '1072.25' under 'time'"),
        (CLEAN + "1072.25,3,,1531747,\n", "Row 6 sums up"),
        (CLEAN + "214.45,0.6,46.47,306349,Mean\n", "Row 6 .*'Mean'"),
        (CLEAN + "Source: registry\n", "'Source: registry' in row 6"),
        (CLEAN.replace("61.25", "61,25"), "more cells than the header.*'Zürich' in row 1"),
        (CLEAN + CLEAN.partition("\n")[2] * 30 + "1,1,1,1,1,1,1,1\n", "Line 157 has 8 cells"),
        ("id,time,event\n1,2,1,0\n2,3,0,1\n", "more cells than the header"),
        ("time event x\n" + "1 1 2\n" * 200 + "1  0\n", "Line 202 has fewer cells"),
        (CLEAN.replace("North", '"North'), "quotation mark opens"),
        pytest.param(CLEAN + '1,1,1,1,"a\n' + "1,1,1,1,a\n" * 20_000, "mark opens", id="long"),
        (CLEAN.replace("Zürich", '"'), "stray quotation mark in row 1"),
        (CLEAN.replace("platelets", "site"), "Several columns are named site"),
        (CLEAN.replace("time", "tme"), "Did you mean 'tme'.*data.time"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "is empty"),
        ("\n \n", "no rows"),
        (workbook(Data=ROWS)[:-200], "cannot be opened as a workbook"),
        (workbook(Data=ROWS[:1]), "no rows"),
        (bytes(range(256)) * 9, "Save it as CSV"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(SurvnetsError, match=message):
        read(content)


def with_column(cells):
    return "time,event,x\n" + "".join(f"{row % 7 + 1},1,{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row} {'mg' if row else 'g'}" for row in range(30)],
        [f"{row} mg" if row < 20 else row for row in range(30)],
        [f"{row}%" for row in range(30)],
        [f"${row}.50" for row in range(30)],
        [*["<0.5"] * 40, *range(20)],
        ["None", 1, 2, 3],
    ],
)
def test_quantities_never_become_a_category(read, cells):
    with pytest.raises(SurvnetsError, match=r"'x' must hold finite numbers.* in row 1\b"):
        read(with_column(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "mild", "unknown"],
        ["Not Reported", "white", "Not applicable", "[other]"],
        ["+", "-", "++"],
        ["AA", "Aa", "aa"],
        ["10 mg", "20 mg", "40 mg"] * 9,
        ["<=20mm", "20-50mm", ">50mm"],
        ["partial"] * 8 + ["Total"],
    ],
)
def test_labels_stay_as_they_are(read, cells):
    assert read(with_column(cells)).X["x"].tolist() == cells


@pytest.mark.parametrize("status", ["Not Reported", "not_stated", "[Not Available]", "'--"])
def test_a_placeholder_for_the_event_is_never_censoring(read, status):
    with pytest.raises(SurvnetsError, match=r"'event' is (not known|missing).* row 3"):
        read(f"time,event\n1,Dead\n2,Alive\n3,{status}\n", event_value="Dead")


def test_codes_are_marked_as_categorical(read):
    cells = ["007", "1.10", "1.1", "3a"]
    assert read(with_column(cells), categorical=["x"]).X["x"].tolist() == cells


def test_the_spellings_of_missing_can_be_replaced(read):
    assert read(with_column([-99, 1, "NA"]), missing=[-99]).X["x"].count() == 1
    assert read(with_column(["EU", "NA"]), missing=[]).X["x"].tolist() == ["EU", "NA"]


@pytest.mark.parametrize(
    ("limit", "content", "name", "message"),
    [
        ("FILE_BYTES", CLEAN, "a.csv", "The file has .* bytes"),
        ("COLUMNS", CLEAN, "a.csv", "5 columns"),
        ("COLUMNS", FORMS["workbook"], "a.xlsx", "5 columns"),
        ("UNPACKED_BYTES", FORMS["workbook"], "a.xlsx", "Unpacked"),
        ("CELLS", FORMS["workbook"], "a.xlsx", "30 cells"),
        ("CELLS", TYPED.to_parquet(), "a.parquet", "25 cells"),
        ("LEVELS", CLEAN, "a.csv", "'site' has 3 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_limits(read, monkeypatch, limit, content, name, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(SurvnetsError, match=f"{message}.*the limit is 2"):
        read(content, name)
