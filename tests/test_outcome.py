import numpy as np
import pytest
from sksurv.util import Surv

from survnets import SurvnetsError, make_outcome
from survnets.outcome import RiskSets, as_outcome, censoring_product_limit, product_limit

Y = make_outcome([3, 1, 2, 2, 4, 2], [1, 1, 0, 1, 0, 1])


def test_outcome_is_scikit_survivals():
    assert np.array_equal(Y, Surv.from_arrays(Y["event"], Y["time"]))
    renamed = Surv.from_arrays(Y["event"], Y["time"], name_event="dead", name_time="days")
    assert np.array_equal(as_outcome(renamed, "test"), Y)


def test_product_limit_on_paper():
    times, survival = product_limit(Y)
    assert times.tolist() == [1, 2, 3]
    assert survival == pytest.approx([5 / 6, 5 / 6 * 3 / 5, 5 / 6 * 3 / 5 / 2])


def test_events_leave_before_censorings_at_a_tie():
    assert censoring_product_limit(Y)[1] == pytest.approx([1, 2 / 3, 2 / 3, 0])


def test_a_row_is_at_risk_only_after_its_entry():
    sets = RiskSets.of(make_outcome([2, 4, 5], [1, 1, 1], entry=[0, 2, 1]))
    assert sets.at_risk().tolist() == [2, 2, 1]
    assert sets.accumulate(np.array([1.0, 10, 100])).tolist() == [1, 10, 111]


@pytest.mark.parametrize(
    ("time", "event", "more", "message"),
    [
        ([1, -2], [1, 0], {}, "time must be .* row 2"),
        ([np.nan, 2], [1, 0], {}, "time must be .* row 1"),
        ([1, 2], [1, 2], {}, "event must be .* holds 2"),
        ([1, 2], ["dead", "alive"], {}, "event must hold numbers"),
        ([1, 2], [1], {}, "event has 1, time has 2"),
        ([1, 2], [1, 0], {"entry": [0, 2]}, "entry must be .* row 2"),
        ([1, 2], [1, 1], {"upper": [0.5, 3]}, "upper .* row 1"),
        ([1, 2], [1, 0], {"cause": [1, 2]}, "cause must be .* row 2"),
    ],
)
def test_bad_outcomes_are_refused(time, event, more, message):
    with pytest.raises(SurvnetsError, match=message):
        make_outcome(time, event, **more)
