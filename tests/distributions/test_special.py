import mpmath
import numpy as np
import pytest
import torch
from scipy import special
from torch.autograd import gradcheck, gradgradcheck

from survnets.distributions.special import log_beta_tail, log_gamma_tail

SHAPES = [0.003, 0.02, 0.1, 0.5, 1, 2.5, 30, 1e3, 1e5]
SHARES = np.array([1e-100, 1e-12, 1e-3, 0.03, 0.1, 0.3, 0.5])


def tensors(*values):
    return [torch.tensor(point, dtype=torch.float64, requires_grad=True) for point in values]


def ours(function, *values, upper):
    with torch.no_grad():
        return function(*tensors(*values), upper).numpy()


@pytest.mark.parametrize("a", SHAPES)
def test_the_incomplete_gamma_equals_scipys(a):
    x = np.append(special.gammaincinv(a, SHARES), special.gammainccinv(a, SHARES))
    x = x[x > 1e-300]
    for upper, theirs in ((True, special.gammaincc), (False, special.gammainc)):
        tail = np.exp(ours(log_gamma_tail, a, np.log(x / a), upper=upper))
        assert tail == pytest.approx(theirs(a, x), rel=1e-9, abs=0)


@pytest.mark.parametrize("a", SHAPES)
def test_the_incomplete_beta_equals_scipys(a):
    for b in SHAPES:
        x = np.append(special.betaincinv(a, b, SHARES), special.betainccinv(a, b, SHARES))
        x = x[(x > 1e-290) & (x < 1)]
        v = special.logit(x) - np.log(a / b)
        for upper, theirs in ((True, special.betaincc), (False, special.betainc)):
            tail = np.exp(ours(log_beta_tail, a, b, v, upper=upper))
            assert tail == pytest.approx(theirs(a, b, x), rel=1e-9, abs=0)


def test_tails_beyond_the_range_of_floats():
    far = float(mpmath.log(mpmath.gammainc(2.5, 5000, regularized=True)))
    assert ours(log_gamma_tail, 2.5, np.log(2000), upper=True) == pytest.approx(far, rel=1e-13)
    # I_x(a, 1) is x^a.
    assert ours(log_beta_tail, 3, 1, -900 - np.log(3), upper=False) == pytest.approx(-2700)


@pytest.mark.parametrize("upper", [True, False])
@pytest.mark.parametrize(
    ("function", "values"),
    [
        (log_gamma_tail, ([[0.1], [1], [24.9], [300]], [-3, -0.2, 0, 0.1, 1.5])),
        (log_beta_tail, ([[0.1], [1], [40], [2]], [[3], [1], [0.5], [900]], [-4, -0.2, 0, 0.3, 3])),
    ],
)
def test_first_and_second_derivatives(function, values, upper):
    assert gradcheck(lambda *point: function(*point, upper), tensors(*values))
    assert gradgradcheck(lambda *point: function(*point, upper), tensors(*values))
