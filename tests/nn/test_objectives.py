"""Gradients in closed form against autograd through ``Head.loss``, which defines them."""

from functools import partial

import numpy as np
import pytest
import torch

from survnets import make_outcome, simulate
from survnets.models import DeepSurv
from survnets.nn import CoxHead, DeepHitHead, HazardHead, ParametricHead
from survnets.nn.heads.coarse import CoarseHead
from survnets.nn.stack.objectives import choice
from survnets.nn.stack.objectives.base import LARGEST_LOSS, Objective
from survnets.nn.stack.objectives.choice import objective_of
from tests.support import tied_outcome

ONE, TWO = simulate(90, 5).y, simulate(90, 5, n_causes=2).y
TIED, TIED_TWO = tied_outcome(90, 0), TWO.copy()
TIED_TWO["time"] = np.ceil(TWO["time"] / 15)
LATE = make_outcome(ONE["time"], ONE["event"], entry=ONE["time"] * (np.arange(90) % 3) / 4)
gamma, coarse = partial(ParametricHead.of, "gamma"), partial(CoarseHead.around, HazardHead.of)
CASES = [
    (make, y) for make in (CoxHead.of, DeepHitHead.of, HazardHead.of) for y in (ONE, TWO, TIED_TWO)
]
CASES += [(CoxHead.of, TIED), (HazardHead.of, LATE), (coarse, TIED), (gamma, ONE), (gamma, TIED)]


def compare(head, y, rows, spread=1.0, sigma=0.3, tolerance=1e-5):
    """Hold the objective in float32 to autograd in float64, and give the loss."""
    torch.manual_seed(0)
    settings = {"alpha": torch.tensor([0.2, 0, 1]), "sigma": torch.tensor([sigma, 1, 0.5])}
    settings = {name: values.view(3, 1, 1) for name, values in settings.items()}
    targets = [torch.tensor(target[rows]) for target in head.targets(y)]
    targets = [target.float() if target.is_floating_point() else target for target in targets]
    output = spread * torch.randn(3, len(rows), len(head.start()), rows.shape[1])

    objective = objective_of(head, len(targets), settings)
    assert type(objective) is not Objective
    prepared = [part[0] for part in objective.prepare([target[None] for target in targets])]
    loss, gradient = objective.loss_and_gradient(output, prepared)

    plain = Objective(head, {name: values.double() for name, values in settings.items()})
    targets = [target.double() if target.is_floating_point() else target for target in targets]
    expected, expected_gradient = plain.loss_and_gradient(output.double(), targets)
    for found in (loss, objective.loss(output, prepared)):
        torch.testing.assert_close(found.double(), expected, rtol=tolerance, atol=1e-6)
    assert gradient.dtype == torch.float32
    size = expected_gradient.abs().amax((-2, -1), keepdim=True).clamp(min=0.01)
    torch.testing.assert_close(gradient / size, expected_gradient / size, rtol=0, atol=tolerance)
    return loss


@pytest.mark.parametrize(("make_head", "y"), CASES)
def test_the_loss_and_its_gradient_are_the_heads(make_head, y):
    head, rows = make_head(y), np.random.default_rng(0).permutation(90).reshape(2, 45)
    compare(head, y, rows)
    compare(head, y, rows[:, :1])
    compare(head, y, np.flatnonzero(~y["event"])[None])
    compare(head, y, np.flatnonzero(y["event"])[None])


@pytest.mark.parametrize("y", [ONE, TWO, TIED_TWO])
def test_deephits_form_for_a_gpu_is_the_heads_too(y, monkeypatch):
    monkeypatch.setattr(choice, "CompiledDeepHitObjective", choice.DeepHitObjective)
    test_the_loss_and_its_gradient_are_the_heads(DeepHitHead.of, y)
    test_a_huge_loss_has_its_gradient_scaled_down(DeepHitHead.of, {"spread": 4, "sigma": 0.005})


@pytest.mark.parametrize("make_head", [CoxHead.of, DeepHitHead.of, HazardHead.of, gamma])
def test_a_network_that_diverged_has_no_finite_loss_and_spoils_no_other(make_head):
    head, settings = make_head(ONE), dict.fromkeys(["alpha", "sigma"], torch.full((2, 1, 1), 0.5))
    targets = [torch.tensor(target.copy())[None] for target in head.targets(ONE)]
    targets = [target.float() if target.is_floating_point() else target for target in targets]
    output = torch.zeros(2, 1, len(head.start()), 90)
    output[0, 0, -1, 7] = torch.nan
    objective = objective_of(head, len(targets), settings)
    loss, gradient = objective.loss_and_gradient(output, objective.prepare(targets))
    assert loss.isfinite().tolist() == [[False], [True]]
    assert gradient[1].isfinite().all()


def test_risks_far_apart():
    compare(CoxHead.of(TIED), TIED, np.arange(90)[None], spread=60)


@pytest.mark.parametrize(
    ("make_head", "options"),
    [
        (DeepHitHead.of, {"spread": 4, "sigma": 0.005}),
        (HazardHead.of, {"spread": 20}),
        (gamma, {"spread": 60}),
    ],
)
def test_a_huge_loss_has_its_gradient_scaled_down(make_head, options):
    # An exponent of up to 200 is known in float32 to about 200 x 1e-7, and so is its exp.
    loss = compare(make_head(ONE), ONE, np.arange(90)[None], tolerance=1e-4, **options)
    assert loss.max() > LARGEST_LOSS


def test_a_subclass_trains_by_its_own_loss():
    class Reversed(CoxHead):
        def loss(self, output, targets, settings):
            return super().loss(-output, targets, settings)

    class ReversedNet(DeepSurv):
        def _head(self, y):
            return Reversed()

    data = simulate(300, 5)
    usual, reverse = (
        kind(max_epochs=5, learning_rate=0.01).fit(data.X, data.y).score(data.X, data.y)
        for kind in (DeepSurv, ReversedNet)
    )
    assert reverse < 0.45 < 0.55 < usual


@pytest.mark.parametrize("make_head", [CoxHead.of, gamma])
def test_delayed_entry_is_left_to_autograd_where_the_closed_form_lacks_it(make_head):
    head = make_head(LATE)
    assert type(objective_of(head, len(head.targets(LATE)), {})) is Objective
