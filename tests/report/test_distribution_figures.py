import numpy as np

from survnets.distributions import rank
from survnets.outcome import make_outcome
from survnets.report.distribution_figures import functions_figure


def test_a_family_without_derivatives_is_drawn_with_bands():
    time = np.abs(np.random.default_rng(0).normal(size=50))
    y = make_outcome(time, np.ones(50, bool))
    figure = functions_figure(rank(y, ["half_normal"]).fits["half_normal"], "Time")
    assert figure.get_suptitle() == "half_normal, with 95% bands"
    assert [len(axes.collections) for axes in figure.axes] == [0, 1, 1, 0]
