import pandas as pd
import pytest

from survnets.files import whole, write_csv


def write_half(path):
    with whole(path) as draft:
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
