import numpy as np
import pytest

from survnets.newton import Objective, SingleObjective, maximise


class Poisson(Objective):
    """Each fit has counts of its own, and the maximum is at their logarithms."""

    def __init__(self, counts):
        self.counts = np.array(counts, float)

    def value(self, coef, fits):
        return (self.counts[fits] * coef - np.exp(coef)).sum(1)

    def derivatives(self, coef, fits):
        information = np.exp(coef)[:, :, None] * np.eye(coef.shape[1])
        return self.value(coef, fits), self.counts[fits] - np.exp(coef), information


def test_each_fit_of_a_batch_finds_its_maximum():
    counts = [[1, 2], [5000, 3], [7, 7]]
    found = maximise(Poisson(counts), np.array([[0, 0], [-9, 9], [np.nan, 0]]))
    assert found.coef[:2] == pytest.approx(np.log(counts[:2]), abs=1e-7)
    assert found.converged.tolist() == [True, True, False]
    assert found.loglik[2] == -np.inf


def test_a_held_coefficient_stays():
    found = maximise(Poisson([[4, 9]]), np.ones((1, 2)), is_free=np.array([False, True]))
    assert found.coef[0] == pytest.approx([1, np.log(9)])


def test_a_boundary_is_no_regular_maximum():
    found = maximise(Poisson([[0, 2], [1, 2]]), np.zeros((2, 2)))
    assert found.is_regular().tolist() == [False, True]


def test_a_step_into_overflow_is_shortened():
    class Single(SingleObjective):
        def at(self, coef):
            return 2000 * coef[0] - np.exp(coef[0]), 2000 - np.exp(coef), np.exp(coef)[None]

    assert maximise(Single(), np.zeros((1, 1))).coef[0] == pytest.approx(np.log(2000))
