"""Censoring weights by kind of patient, against paper and pencil and plain loops."""

import numpy as np
import pytest

from survnets import SurvnetsError, make_outcome, metrics
from survnets.curves import StepCurves
from survnets.metrics import CensoringModel
from survnets.outcome import censoring_product_limit


def test_a_kind_that_nobody_follows_so_long_is_left_out_with_its_early_events():
    """At time 5 the first kind has weights 1, 0, 3/2, 3/2, and the second ended at 3.

    With a survival of 0.6 for all, the errors are 0.36 for an event and 0.16 for a survivor:
    (0.36 + 1.5 * 0.36 + 1.5 * 0.16) / 4. At 2.5, three more rows count, with weights 1, 0 and 2.
    """
    y = make_outcome([4, 1, 1, 6, 2, 3, 2], [1, 1, 1, 0, 0, 0, 0])
    model = CensoringModel.of(y, np.array([0, 1, 0, 0, 0, 1, 1]))
    curves = StepCurves(np.array([0.5]), np.array([0.6]), len(y))
    early = (2 * 0.36 + 5 * 0.16) / 7
    assert metrics.brier_score(y, curves, [2.5, 5], model) == pytest.approx([early, 1.14 / 4])
    found = metrics.calibration(y, np.full(7, 0.4), 5, censoring_from=model)
    assert found.observed == pytest.approx(2.5 / 4)
    with pytest.raises(SurvnetsError, match="Take the same rows of both"):
        metrics.brier_score(y[:3], curves[:3], 2, model)


@pytest.mark.parametrize("seed", range(3))
def test_unos_c_equals_a_loop_over_pairs_with_ties_causes_and_late_entry(seed):
    rng, n_rows, horizon = np.random.default_rng(seed), 150, 9
    kinds, entry = rng.integers(0, 3, n_rows), rng.integers(0, 3, n_rows)
    event_time = entry + rng.integers(1, 25, n_rows)
    leaves = entry + rng.integers(1, 5 + 5 * kinds)
    time, event = np.minimum(event_time, leaves), event_time <= leaves
    cause, risk = event * rng.integers(1, 3, n_rows), rng.integers(0, 9, n_rows)
    y = make_outcome(time, event, entry=entry, cause=cause)
    curves = [censoring_product_limit(y[kinds == kind]) for kind in range(3)]

    def chance(row, at):
        times, uncensored = curves[kinds[row]]
        before = np.append(1, uncensored[times < at])[-1]
        return before / np.append(1, uncensored[times <= entry[row]])[-1]

    concordant = total = 0
    for case in np.flatnonzero((cause == 1) & (time <= horizon)):
        at = time[case]
        for rival in range(n_rows):
            is_followed = time[rival] > at or (time[rival] == at and not event[rival])
            is_gone = cause[rival] == 2 and time[rival] <= at
            is_within_reach = min(chance(case, at), chance(rival, at)) >= 0.1
            if entry[rival] < at and (is_followed or is_gone) and is_within_reach:
                weight = 1 / chance(case, at) / chance(rival, min(at, time[rival]))
                total += weight
                concordant += weight * (np.sign(risk[case] - risk[rival]) + 1) / 2
    found = metrics.uno_c(y, risk, horizon, CensoringModel.of(y, kinds), cause=1)
    assert found == pytest.approx(concordant / total)
