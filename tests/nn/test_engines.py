"""The stack and the LightningModule are two ways to train one network."""

from signal import SIGUSR1, getsignal

import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.plugins import TorchCheckpointIO

from survnets import make_outcome, simulate
from survnets.models import MTLR, DeepHit, DeepSurv, HazardNet, LogisticHazard, ParametricNet
from survnets.models.module_ensemble import ModuleEnsemble
from survnets.nn.stack.ensemble import Ensemble

ONE, TWO = simulate(60, 5), simulate(60, 5, n_causes=2)
COARSE = make_outcome(np.ceil(ONE.y["time"] / 15), ONE.y["event"])
BRIEF = {"hidden_layer_sizes": [5, 4], "inner_folds": 2, "max_epochs": 2, "dropout": 0}
KINDS = [DeepSurv, DeepHit, HazardNet, ParametricNet, LogisticHazard, MTLR]
CASES = [(kind, y) for kind in KINDS for y in (ONE.y, COARSE)]
CASES += [(kind, TWO.y) for kind in KINDS if "cause" in kind.outcome_fields]


@pytest.mark.parametrize(("kind", "y"), CASES)
def test_the_same_weights_give_the_same_loss_and_gradient(kind, y):
    model = kind(**BRIEF, batch_norm=True, linear_skip=True, embedding_pieces=None).fit(ONE.X, y)
    network, head = model.ensemble_.network, model.ensemble_.heads[0]
    vector = np.random.default_rng(0).normal(0, 0.3, sum(network.sizes)).astype(np.float32)
    x = torch.tensor(model.encoding_.transform(ONE.X), dtype=torch.float32)

    weights = torch.tensor(vector[None, None], requires_grad=True)
    moments = torch.tensor(network.initial_moments()[None, None])
    keep = torch.ones(1, 1, sum(network.d_hidden), len(x))
    outputs = (
        network(weights, moments, x.T[None], keep) + torch.tensor(head.start()).float()[:, None]
    )
    targets = [torch.tensor(target.copy())[None] for target in head.targets(y)]
    targets = [target.float() if target.is_floating_point() else target for target in targets]
    settings = {name: torch.tensor([[[value]]]) for name, value in model.loss_settings.items()}
    in_stack = head.loss(outputs, targets, settings).sum()

    member = Ensemble(network, vector[None], network.initial_moments()[None], [head])
    [module] = ModuleEnsemble.of_stack(member, 0).modules({}, model.loss_settings)
    in_module = module.train().loss(module(x), y)

    assert in_module.item() == pytest.approx(in_stack.item(), rel=1e-5)
    gradients = torch.autograd.grad(in_module, list(module.parameters()))
    torch.testing.assert_close(
        torch.cat([part.flatten() for part in gradients]),
        torch.autograd.grad(in_stack, weights)[0].flatten(),
        rtol=1e-3,
        atol=1e-5,
    )


def test_a_stacks_members_are_modules_that_predict_the_same():
    model = DeepHit(**BRIEF | {"learning_rate": 0.05}, batch_norm=True).fit(TWO.X, TWO.y)
    x = torch.tensor(model.encoding_.transform(TWO.X), dtype=torch.float32)
    members = [module.predict_curves(x).incidence([5, 20]) for module in model.modules_]
    expected = model.predict_curves(TWO.X).incidence([5, 20])
    np.testing.assert_allclose(np.mean(members, axis=0), expected, atol=1e-5)
    assert model.embed(TWO.X).shape == (60, 8)


@pytest.mark.parametrize(
    ("settings", "engine"),
    [
        ({"trainer": {"max_epochs": 1, "accelerator": "cpu"}}, Ensemble),
        ({"trainer": {"max_epochs": 1, "gradient_clip_val": 1}}, ModuleEnsemble),
        ({"max_epochs": 1, "optimizer": torch.optim.RMSprop}, ModuleEnsemble),
        ({"max_epochs": 1, "micro_batch_size": 8}, ModuleEnsemble),
    ],
)
def test_a_setting_that_the_stack_cannot_honour_selects_the_other_engine(settings, engine):
    model = DeepSurv(**settings).fit(ONE.X, ONE.y)
    assert (type(model.ensemble_), len(model.modules_), len(model.losses_)) == (engine, 5, 1)


def test_with_plugins_of_ones_own_lightning_still_leaves_a_slurm_job_alone(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_JOB_NAME", "job")
    before, during = getsignal(SIGUSR1), []  # by which Lightning requeues a job
    watch = LambdaCallback(on_train_start=lambda *_: during.append(getsignal(SIGUSR1)))
    data, trainer = simulate(80), {"plugins": [TorchCheckpointIO()], "callbacks": [watch]}
    DeepSurv(max_epochs=1, trainer=trainer).fit(data.X, data.y)
    assert set(during) == {before}
