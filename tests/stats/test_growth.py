import numpy as np
import pytest

from survnets import SurvnetsError, SurvnetsWarning, stats


def test_all_twelve_on_paper():
    """From 4 x 2 to 8 x 2 in 90 days. Volumes in units of pi / 6: a^3 from 64 to 512,
    ((a + b) / 2)^3 from 27 to 125, a^2 b from 32 to 128, and a b (a + b) / 2 from 24 to 80.
    """
    times = stats.doubling_times([90], [4], [2], [8], [2]).times.iloc[0].unstack()
    expected = {
        "spherical": [30, 90 / 7, 90 / 7**0.5],
        "averaged_spherical": [90 / np.log2(125 / 27), 90 * 27 / 98, 90 * (27 / 98) ** 0.5],
        "oblate": [45, 30, 90 / 3**0.5],
        "averaged_oblate": [90 / np.log2(10 / 3), 90 * 3 / 7, 90 * (3 / 7) ** 0.5],
    }
    for volume, doubling in expected.items():
        assert times.loc[volume, ["exponential", "linear", "quadratic"]].tolist() == pytest.approx(
            doubling
        )


def test_a_volume_that_doubles_gives_the_interval_under_every_assumption():
    longer = 2 ** (1 / 3)
    result = stats.doubling_times([70], [3], [2], [3 * longer], [2 * longer])
    assert result.times.to_numpy() == pytest.approx(np.full((1, 12), 70))


def test_tumours_that_did_not_grow_are_counted():
    with pytest.warns(SurvnetsWarning, match="1 of 5 tumours lack"):
        result = stats.doubling_times(
            [90] * 5, [4] * 5, [2, 2, 2, 2, None], [8, 4, 4, 0, 8], [2, 2, 3, 0, 2]
        )
    assert result.counts().loc["spherical"].tolist() == [1, 2, 1, 1]
    assert result.counts().loc["oblate"].tolist() == [2, 1, 1, 1]
    row = result.summary().loc["oblate", "linear"]
    assert row[["grew", "did_not_grow", "median", "median_of_all", "median_ratio"]].tolist() == (
        pytest.approx([2, 2, (30 + 180) / 2, np.inf, 1])
    )


def test_swapped_diameters_are_put_in_order():
    with pytest.warns(SurvnetsWarning, match="minor diameter is the longer"):
        result = stats.doubling_times([90], [2], [4], [8], [2])
    assert result.times["oblate", "exponential"][0] == pytest.approx(45)


@pytest.mark.parametrize(
    ("interval", "minor", "message"), [(0, 1, "not after the first in row 2"), (5, 0, "0 or less")]
)
def test_impossible_scans_are_refused(interval, minor, message):
    with pytest.raises(SurvnetsError, match=message):
        stats.doubling_times([5, interval], [2, 2], [1, minor], [3, 3], [2, 2])
