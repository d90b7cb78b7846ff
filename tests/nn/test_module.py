"""``SurvivalModule`` with the user's own Trainer and DataLoader."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.metrics import concordance_index_censored
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from survnets import SurvnetsError, simulate
from survnets.nn import CoxHead, DeepHitHead, HazardHead, ParametricHead, SurvivalModule, cox_loss
from survnets.nn.micro_batches import in_micro_batches
from survnets.nn.ranks import on_ranks

pytestmark = pytest.mark.filterwarnings("ignore")
DATA = simulate(41, 5)
X, Y = torch.tensor(DATA.X.to_numpy(np.float32)), DATA.y
TIME, EVENT = torch.tensor(Y["time"].copy()), torch.tensor(Y["event"].copy())
ROWS = TensorDataset(X, TIME, EVENT)
HEADS = [CoxHead(), DeepHitHead.of(Y, 4), HazardHead.of(Y, 4), ParametricHead.of("weibull", Y)]
heads = pytest.mark.parametrize("head", HEADS, ids=lambda head: type(head).__name__)


def trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    usual = {"accelerator": "cpu", "max_epochs": 1, "enable_model_summary": False}
    return pl.Trainer(**quiet | usual | options)


def module(head=None, *middle, **options):
    torch.manual_seed(0)
    backbone = nn.Sequential(nn.Linear(5, 6), *middle, nn.Tanh())
    options.setdefault("optimizer", partial(torch.optim.SGD, lr=1))
    return SurvivalModule(backbone, head, width=6, **options)


def weights(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def gradient(network, loss):
    return torch.cat(
        [part.flatten() for part in torch.autograd.grad(loss, [*network.parameters()])]
    )


def after_one_step(network):
    return weights(network) - gradient(network, network.loss(network(X), Y))


def test_its_loss_is_the_public_one():
    network = module()
    assert network.loss(network(X), Y).item() == pytest.approx(
        cox_loss(network(X), TIME, EVENT).item()
    )


@heads
def test_micro_batches_of_one_row_give_the_whole_batchs_gradient(head):
    network = module(head, micro_batch_size=1)
    expected = after_one_step(network)
    trainer().fit(network, DataLoader(ROWS, len(ROWS)))
    torch.testing.assert_close(weights(network), expected)


def test_with_dropout_it_is_the_gradient_of_one_graph_with_the_same_masks():
    network = module(None, nn.Dropout(0.5))
    torch.manual_seed(1)
    one_graph = torch.cat([network(row[None]) for row in X])
    torch.manual_seed(1)
    replayed = in_micro_batches(network, X, 1)
    found, expected = (gradient(network, network.loss(o, Y)) for o in (replayed, one_graph))
    torch.testing.assert_close(found, expected)


def test_running_statistics_are_updated_once_for_each_micro_batch():
    network = module(None, nn.BatchNorm1d(6))
    by_hand = deepcopy(network)
    network.loss(in_micro_batches(network, X[:40], 20), Y[:40]).backward()
    for part in X[:40].split(20):
        by_hand(part)
    for name, expected in by_hand.named_buffers():
        torch.testing.assert_close(network.get_buffer(name), expected)


def test_no_activation_is_kept_for_the_backward_pass():
    network, sizes = module(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, id):
        in_micro_batches(network, X, 1)
    assert sum(sizes) == X.numel()  # the inputs alone


@pytest.mark.slow
def test_two_processes_give_the_whole_batchs_gradient_and_count_no_row_twice():
    """41 rows, which torch's sampler pads to 42."""
    networks = [module(head, micro_batch_size=8) for head in HEADS[:2]]

    def work():
        found = []
        for network in networks:
            fit = trainer(devices=2, strategy="ddp", num_sanity_val_steps=0)
            fit.fit(network, DataLoader(ROWS, 21), DataLoader(ROWS, 8))
            found.append((weights(network), fit.callback_metrics["val_loss"].item()))
        return found

    for network, (found, held_out_loss) in zip(networks, on_ranks(work, 2, "gloo"), strict=True):
        torch.testing.assert_close(found, after_one_step(network))
        nn.utils.vector_to_parameters(found, network.parameters())
        assert held_out_loss == pytest.approx(network.loss(network(X), Y).item(), rel=1e-5)


def test_validation_is_exact_over_the_epoch_and_the_curves_are_breslows():
    network, fit = module(optimizer=None), trainer(max_epochs=2)
    fit.fit(network, DataLoader(ROWS, 16, shuffle=True), DataLoader(ROWS, 7))

    risk = network(X).detach().numpy()[:, 0].astype(float)
    c = concordance_index_censored(Y["event"], Y["time"], risk)[0]
    assert fit.callback_metrics["val_c"].item() == pytest.approx(c)
    assert fit.callback_metrics["learning_rate"].item() == pytest.approx(0.001)
    times = np.quantile(Y["time"], [0.2, 0.6])
    peer = BreslowEstimator().fit(risk, Y["event"], Y["time"]).get_survival_function(risk)
    found = network.curves(fit.predict(network, DataLoader(ROWS, 9))).survival(times)
    np.testing.assert_allclose(found, [curve(times) for curve in peer], atol=1e-5)


def test_other_weights_need_a_baseline_of_their_own():
    network = module().fit_baseline(DataLoader(ROWS, 16))
    network.load_state_dict(module().state_dict())
    with pytest.raises(SurvnetsError, match="fit_baseline"):
        network.predict_curves(X)


@heads
def test_it_trains_lazy_in_mixed_precision_with_clipping_and_a_schedule(head):
    schedule = partial(torch.optim.lr_scheduler.StepLR, step_size=1, gamma=0.5)
    network = SurvivalModule(nn.LazyLinear(5), head, lr_scheduler=schedule, micro_batch_size=4)
    fit = trainer(max_epochs=3, precision="bf16-mixed", gradient_clip_val=1)
    fit.fit(network, DataLoader(ROWS, 16), DataLoader(ROWS, 16))
    assert fit.callback_metrics["learning_rate"].item() == pytest.approx(0.001 / 4)
    assert np.isfinite(network.predict_curves(DataLoader(ROWS, 16)).survival([5])).all()


def test_a_batch_may_be_a_dict_or_number_its_causes():
    y = simulate(41, 5, n_causes=2).y
    network, time = module(DeepHitHead.of(y, 3)), torch.tensor(y["time"].copy())
    cause = torch.tensor(y["cause"].copy())
    assert np.array_equal(network.unpack((X, time, cause))[1], y)
    batch = {"inputs": X, "time": time, "event": cause > 0, "cause": cause}
    assert np.array_equal(network.unpack(batch)[1], y)
    with pytest.raises(SurvnetsError, match=r"\(inputs, time, event\)"):
        network.unpack((X, time))


def test_a_frozen_backbone_keeps_its_weights_and_statistics():
    network = module(None, nn.BatchNorm1d(6), backbone_learning_rate=0)
    before, head_before = deepcopy(network.backbone.state_dict()), weights(network.output_layer)
    trainer().fit(network.train(), DataLoader(ROWS, 16))
    torch.testing.assert_close(network.backbone.state_dict(), before)
    assert not torch.equal(weights(network.output_layer), head_before)
