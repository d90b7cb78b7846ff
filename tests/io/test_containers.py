"""Archives, and the files of statistics programs, give the result of the clean file."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from survnets import SurvnetsError
from survnets.io import limits

TABLE = pd.DataFrame(
    {
        "time": [64.65, 0.5, 21.4, 13.57, 8.0],
        "event": [1, 0, 1, 1, 0],
        "size": [0, 33, np.nan, 1.234, 5],
        "site": ["north", "south", None, "north", "east"],
    }
)
CSV = TABLE.to_csv(index=False).encode()
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X, TABLE[["size", "site"]], check_exact=True)
    assert table.y.tolist() == list(zip(TABLE["event"], TABLE["time"], strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(frame, kind, **options):
        WRITERS[kind](frame, tmp_path / "saved", **options)
        return (tmp_path / "saved").read_bytes()

    return save


ARCHIVES = {
    "a.csv.gz": gzip.compress(CSV),
    "misnamed.csv": gzip.compress(CSV),
    "a.tsv.bz2": bz2.compress(CSV.replace(b",", b"\t")),
    "a.xz": lzma.compress(CSV),
    "a.PARQUET.GZ": gzip.compress(TABLE.to_parquet()),
    "a.zip": zipped({"export": CSV}),
    "mac.zip": zipped({"a/": "", "a/b.CSV": CSV, "__MACOSX/a/._b.CSV": "x", "README.txt": "x"}),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives(read, name):
    assert_clean(read(ARCHIVES[name], name))


def test_a_workbook_in_an_archive(read):
    TABLE.to_excel(book := io.BytesIO(), index=False)
    assert_clean(read(zipped({"a.xlsx": book.getvalue()}), "a.zip"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "one table, but has a.csv, b.csv"),
        ("a.csv.gz", gzip.compress(CSV)[:-20], "cannot be opened"),
        ("a.csv.xz", lzma.compress(CSV)[:12] + bytes(range(99)), "cannot be opened"),
        *((f"a.{kind}", CSV * 9, f"no readable .{kind}") for kind in [*WRITERS, "sas7bdat"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_opened_is_named(read, name, content, message):
    with pytest.raises(SurvnetsError, match=message):
        read(content, name)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip"])
def test_an_archive_is_unpacked_only_up_to_the_limit(read, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 20)
    with pytest.raises(SurvnetsError, match=r"Unpacked.*the limit is 20"):
        read(ARCHIVES[name], name)


@pytest.mark.parametrize("kind", WRITERS)
def test_files_of_statistics_programs(read, saved, kind):
    assert_clean(read(saved(TABLE, kind), f"a.{kind}"))
    assert_clean(read(zipped({f"A.{kind.upper()}": saved(TABLE, kind)}), "a.zip"))


def test_statas_single_precision_gives_the_typed_number(read):
    narrow = TABLE.astype({"time": "float32", "size": "float32"})
    narrow.to_stata(content := io.BytesIO(), write_index=False)
    assert_clean(read(content.getvalue(), "a.dta"))


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels(read, saved, kind):
    frame = TABLE.assign(grade=[3, 1, 2, 1, 3], pain=[0, 1, 2, 3, 4], age=[61, 999, 70, 55, 48])
    value_labels = {
        "event": {0: "Alive", 1: "Dead"},
        "grade": {1: "low", 2: "mid", 3: "high", 4: "unused"},
        "pain": {0: "None", 4: "Worst"},
        "age": {999: "Unknown"},
    }
    content = saved(frame, kind, variable_value_labels=value_labels)
    table = read(content, f"a.{kind}", event_value="Dead")
    assert table.y["event"].tolist() == [True, False, True, True, False]
    assert table.X["grade"].tolist() == ["high", "low", "mid", "low", "high"]
    assert table.X["grade"].cat.categories.tolist() == ["low", "mid", "high"]
    assert table.X["pain"].tolist() == [0, 1, 2, 3, 4]
    assert np.array_equal(table.X["age"], [61, np.nan, 70, 55, 48], equal_nan=True)


def test_a_labelled_code_among_measurements_is_never_a_number(read, saved):
    frame = TABLE.assign(age=[61, -8, 70, 55, 48])
    options = {"variable_value_labels": {"age": {-8: "Declined"}}}
    with pytest.raises(SurvnetsError, match="'Declined' in row 2"):
        read(saved(frame, "sav", **options), "a.sav")
    declared = saved(frame, "sav", missing_ranges={"age": [-8]}, **options)
    assert read(declared, "a.sav").X["age"].isna().tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("storage", ["float32", "float64"])
@pytest.mark.parametrize("shown_as", [b"%td", b"%tdDD/NN/YY"])
def test_statas_dates_in_any_type_and_format(read, storage, shown_as):
    days_from_1960 = np.array([21925, 21945, 22015], storage)  # 21915 is 1 January 2020
    frame = pd.DataFrame({"last": days_from_1960, "first": "2020-01-01", "event": [1, 0, 1]})
    frame.to_stata(content := io.BytesIO(), write_index=False)
    usual = b"%9.0g" if storage == "float32" else b"%10.0g"
    dated = content.getvalue().replace(usual.ljust(12, b"\0"), shown_as.ljust(12, b"\0"), 1)

    assert read(dated, "a.dta", start="first", end="last").y["time"].tolist() == [10, 30, 100]


@pytest.mark.parametrize(
    ("kind", "shown_as", "first", "step"),
    [("sav", "MOYR8", 1.3e10, 3e6), ("xpt", "MONYY7.", 2e4, 40)],
)
def test_a_date_that_is_shown_as_a_month_is_no_feature(read, saved, kind, shown_as, first, step):
    frame = TABLE.assign(seen=first + step * np.arange(5))
    table = read(saved(frame, kind, variable_format={"seen": shown_as}), f"a.{kind}")
    assert table.left_out["seen"] == "dates"


def test_a_duration_of_spss_keeps_its_days(read, saved):
    days = [4.5, 0.5, 21, 13, 8]
    frame = TABLE.assign(time=86_400 * np.array(days))
    table = read(saved(frame, "sav", variable_format={"time": "DTIME11"}), "a.sav")
    assert table.y["time"].tolist() == days
