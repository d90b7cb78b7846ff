import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.io.writing import atomic_write, write_csv


def write_half(path):
    with atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half(tmp_path / "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=x": ["=1+1", "-3", "a=b"], "n": [-1, 2, 3]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["'=x,n", "'=1+1,-1", "-3,2", "a=b,3"]


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_text_of_any_type_is_guarded(tmp_path, kind):
    write_csv(
        pd.DataFrame({"x": ["@SUM(1)", "-1+2", None], "n": 1}).astype({"x": kind}), tmp_path / "a"
    )
    assert (tmp_path / "a").read_text().split() == ["x,n", "'@SUM(1),1", "'-1+2,1", ",1"]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SurvnetsError, match=r"Cannot write .*a\.csv"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "file" / "a.csv")
