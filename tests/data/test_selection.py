import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.data.selection import matching_rows

CELLS = pd.DataFrame({"age (y)": ["70", "9", None, "65"], "arm": ["a and b", "<=2", "<=2", None]})


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ("age (y) >= 65", [0, 3]),
        ("`age (y)`<65 and arm == <=2", [1]),
        ("arm != 'a and b'", [1, 2]),
        ("arm = missing", [3]),
    ],
)
def test_filters(conditions, rows):
    assert CELLS.index[matching_rows(CELLS, conditions)].tolist() == rows


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ("print(1)", "Cannot read the filter"),
        ("arms == x", "Did you mean 'arm'"),
        ("arm > 1", "holds text"),
        ("age (y) > 99", "No row meets"),
    ],
)
def test_mistakes(conditions, message):
    with pytest.raises(SurvnetsError, match=message):
        matching_rows(CELLS, conditions)
