import numpy as np
import pytest
import torch

from survnets import make_outcome, simulate
from survnets.models import MTLR, DeepHit, HazardNet, LogisticHazard, ProportionalOdds
from survnets.nn.embedding import Embedding
from survnets.nn.heads.hazard import HazardHead
from survnets.nn.stack.network import Network
from survnets.outcome import product_limit
from tests.support import tied_outcome


@pytest.mark.parametrize("n_times", [5, 10_000])
def test_the_loss_is_minus_the_log_probability_under_the_curves(n_times):
    rng, y = np.random.default_rng(0), tied_outcome(60, 1, n_times)
    y = make_outcome(y["time"], y["event"], entry=np.where(rng.random(60) < 0.3, y["time"] / 3, 0))
    head, output = HazardHead.of(y, 4, 3, 0.7), rng.normal(size=(3, 60))
    at = head.curves(output).survival_at_own
    previous = [max(y["time"][y["time"] < time].max(initial=0), entry) for _, time, entry in y]
    chance = np.where(y["event"], at(previous) - at(y["time"]), at(y["time"])) / at(y["entry"])
    targets = [torch.tensor(target)[None] for target in head.targets(y)]
    found = head.loss(torch.tensor(output)[None, None], targets, {})
    assert found.item() == pytest.approx(-np.log(chance).mean(), rel=1e-5)


def test_times_in_whole_years_give_kaplan_meiers_curve():
    """Half of those at risk die each year. Taken as exact times, that would read as 39%."""
    rng = np.random.default_rng(0)
    years = rng.geometric(0.5, 3000)
    y, x = make_outcome(np.minimum(years, 4), years <= 4), rng.normal(size=(3000, 2))
    times, expected = product_limit(y)
    found = HazardNet(n_seeds=1, max_epochs=10).fit(x, y).predict_curves(x).survival(times)
    assert found.mean(axis=0) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("model", [HazardNet, DeepHit, LogisticHazard, MTLR])
def test_curves_of_coarse_times_step_at_them_and_can_fall_at_zero(model):
    """Completed years, of which each is the last for half of those who begin it."""
    rng = np.random.default_rng(0)
    years, x = rng.geometric(0.5, 4000) - 1, rng.normal(size=(4000, 2))
    y = make_outcome(np.minimum(years, 3), years <= 3)
    curves = model(max_epochs=5).fit(x, y).predict_curves(x)
    found = curves.survival([0, 0.9, 1, 2.5]).mean(axis=0)
    assert found == pytest.approx([0.5, 0.5, 0.25, 0.125], abs=0.02)


@pytest.mark.parametrize(
    "model", [HazardNet(max_epochs=5), DeepHit(max_epochs=5), ProportionalOdds()]
)
def test_curves_jump_at_visits_when_only_some_events_wait_for_one(model):
    rng = np.random.default_rng(0)
    time, x = rng.exponential(3, 4000), rng.normal(size=(4000, 2))
    y = make_outcome(np.where(rng.random(4000) < 0.7, np.ceil(time), time), time > 0)
    times = np.array([0.5, 0.999, 1, 1.999, 2])
    expected = 0.7 * np.exp(-np.floor(times) / 3) + 0.3 * np.exp(-times / 3)
    found = model.fit(x, y).predict_curves(x).survival(times)
    assert found.mean(axis=0) == pytest.approx(expected, abs=0.025)


def test_coarse_times_with_late_entry_and_causes():
    """Each year takes a quarter by cause 1 and a quarter by cause 2; half enter after the first."""
    rng = np.random.default_rng(0)
    years, entry = rng.geometric(0.5, 8000), rng.choice([0, 1.5], 8000)
    years, entry = years[years > entry], entry[years > entry]
    cause = rng.integers(1, 3, len(years)) * (years <= 4)
    y = make_outcome(np.minimum(years, 4), cause > 0, entry=entry, cause=cause)
    x = rng.normal(size=(len(y), 2))
    found = HazardNet(max_epochs=5).fit(x, y).predict_curves(x).incidence([0.5, 1, 2.5])
    assert found.mean(axis=0) == pytest.approx(np.array([[0, 0.25, 0.375]] * 2), abs=0.02)


def test_effects_that_change_over_time_are_recovered():
    train, test = (simulate(n, 5, nonlinear=False, random_state=n) for n in (3000, 500))
    times = [2, 5, 15, 30, 60]

    def error(**settings):
        curves = HazardNet(n_seeds=1, **settings).fit(train.X, train.y).predict_curves(test.X)
        return np.abs(curves.survival(times) - test.curves.survival(times)).mean()

    assert error() < min(0.04, 0.8 * error(n_time_terms=1))


def test_an_embedding_on_paper():
    x = np.column_stack([[0.0, 1, 2, 4], [0, 1, 1, 0]])
    inputs = Embedding.of(x, 2, n_events=4)(np.array([[4.0, 0], [1.5, 0]]))
    clipped, rank, ramps = (
        [2.4, 1.5 / 1.25**0.5],
        [0.375 * 12**0.5, 0],
        [[0.25, 0.5], [0.25, -0.25]],
    )
    assert inputs == pytest.approx(np.column_stack([clipped, [0, 0], rank, ramps]))
    assert [Embedding.of(x, "auto", n_events).ranked for n_events in (4, 400)] == [[], [0]]


def test_the_skip_adds_a_linear_function():
    network = Network(2, [3], 1, "relu", batch_norm=False, linear_skip=True)
    weights = torch.tensor(network.initial_weights(np.random.default_rng(0)))
    weights[-2:] = torch.tensor([2.0, -1.0])
    x = torch.tensor([[1.0, 0], [5, 3]])
    assert network(weights[None, None], torch.empty(1, 1, 2, 0), x).tolist() == [[[[-3, -3]]]]
