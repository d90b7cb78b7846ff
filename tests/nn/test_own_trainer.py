"""What Lightning's and torch's docs teach, tried on ``SurvivalModule``."""

import pickle
import random
from functools import partial

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.distributed import DistributedSamplerWrapper
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.metrics import concordance_index_censored
from torch import nn
from torch.optim.lr_scheduler import OneCycleLR
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Subset,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

from survnets import SurvnetsError
from survnets.nn import DeepHitHead, HazardHead, ParametricHead, SurvivalModule
from survnets.nn.backbones.lone_rows import allow_lone_rows
from survnets.nn.heads.coarse import CoarseHead
from survnets.nn.loaders import each_row_once
from survnets.nn.micro_batches import in_micro_batches
from survnets.nn.randomness import seeded
from survnets.nn.ranks import n_unrepeated
from tests.nn.test_module import EVENT, ROWS, TIME, X, Y, gradient, heads, module, trainer

pytestmark = pytest.mark.filterwarnings("ignore")
TIMES = np.quantile(Y["time"], [0.2, 0.6])


def breslow_survival(outputs, n_rows):
    risk, y = outputs.detach().numpy()[:, 0].astype(float), Y[:n_rows]
    peer = BreslowEstimator().fit(risk[:n_rows], y["event"], y["time"])
    return [curve(TIMES) for curve in peer.get_survival_function(risk)]


@pytest.mark.parametrize(
    ("options", "n_rows"),
    [
        ({"shuffle": True, "drop_last": True}, 41),
        ({"sampler": WeightedRandomSampler(1 + 9.0 * EVENT, 41)}, 41),
        ({"sampler": SubsetRandomSampler(range(30)), "drop_last": True}, 30),
        ({"batch_sampler": BatchSampler(WeightedRandomSampler(1 + 9.0 * EVENT, 41), 16, True)}, 41),
        ({"batch_sampler": [[*range(start, start + 10), 0, 1, 2] for start in (0, 10, 20)]}, 30),
    ],
)
def test_the_baseline_counts_each_training_row_once(options, n_rows):
    network = module(optimizer=None)
    batch_size = 1 if "batch_sampler" in options else 16
    trainer().fit(network, DataLoader(ROWS, batch_size, **options))

    expected = breslow_survival(network(X), n_rows)
    np.testing.assert_allclose(network.predict_curves(X).survival(TIMES), expected, atol=1e-5)


def test_the_baseline_and_predictions_pass_a_datamodules_batch_hooks():
    class Rescaled(pl.LightningDataModule):
        def train_dataloader(self):
            return DataLoader(ROWS, 16)

        def on_before_batch_transfer(self, batch, dataloader_idx):
            return [batch[0] + 1, *batch[1:]]

        def on_after_batch_transfer(self, batch, dataloader_idx):
            return [batch[0] * 3, *batch[1:]]

    network = module(optimizer=None)
    trainer().fit(network, Rescaled())

    expected = breslow_survival(network((X + 1) * 3), len(X))
    for data in (DataLoader(ROWS, 16), (X + 1) * 3):
        np.testing.assert_allclose(
            network.predict_curves(data).survival(TIMES), expected, atol=1e-5
        )


def test_a_subclass_keeps_its_own_weights_in_the_optimiser():
    network = module(backbone_learning_rate=0.001)
    network.temperature = nn.Parameter(torch.ones(1))
    groups = network.configure_optimizers().param_groups
    assert {weights for group in groups for weights in group["params"]} == {*network.parameters()}


def test_a_users_sampler_repeats_no_row_once_lightning_shares_it_out():
    five_rows = SubsetRandomSampler([1, 3, 5, 7, 9])
    samplers = [DistributedSamplerWrapper(five_rows, 2, rank) for rank in range(2)]
    loaders = [DataLoader(range(20), 4, sampler=sampler) for sampler in samplers]

    assert [n_unrepeated(loader, 0) for loader in loaders] == [3, 2]
    assert [next(iter(each_row_once(loader))).tolist() for loader in loaders] == [[1, 5, 9], [3, 7]]


@pytest.mark.parametrize(
    "make_head",
    [
        partial(DeepHitHead.of, n_bins=3),
        partial(HazardHead.of, n_bins=3),
        partial(ParametricHead.of, "weibull"),
        partial(CoarseHead.around, partial(DeepHitHead.of, n_bins=3)),
    ],
)
def test_a_checkpoint_keeps_the_bins_that_its_weights_belong_to(tmp_path, make_head):
    network, fit = module(make_head(Y[:20]), optimizer=None), trainer()
    fit.fit(network, DataLoader(ROWS, 16))
    fit.save_checkpoint(path := tmp_path / "last.ckpt")
    load = partial(SurvivalModule.load_from_checkpoint, path, weights_only=True)

    loaded = load(backbone=module().backbone, head=make_head(Y[20:]))
    found, expected = (each.predict_curves(X).survival(TIMES) for each in (loaded, network))
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(SurvnetsError, match="this module has a CoxHead"):
        load(backbone=module().backbone)


def test_each_of_several_loaders_is_scored_alone():
    network, fit = module(optimizer=None), trainer()
    loaders = [DataLoader(Subset(ROWS, rows), 8) for rows in (range(20), range(20, 41))]
    fit.fit(network, loaders[0], loaders)

    risk = network(X).detach().numpy()[:, 0]
    for name, rows in [("val_c", slice(20)), ("val_c_1", slice(20, 41))]:
        c = concordance_index_censored(Y["event"][rows], Y["time"][rows], risk[rows])[0]
        assert fit.callback_metrics[name].item() == pytest.approx(c)
    assert [len(batches) for batches in fit.predict(network, loaders)] == [3, 3]


def test_one_cycle_spans_the_fit_and_cannot_undo_the_backbones_rate():
    def last_rates(max_lr):
        schedule, fit = partial(OneCycleLR, max_lr=max_lr), trainer(max_epochs=4)
        fit.fit(module(lr_scheduler=schedule, backbone_learning_rate=0.001), DataLoader(ROWS, 16))
        assert fit.lr_scheduler_configs[0].scheduler.total_steps == 4 * 3
        return [group["lr"] for group in fit.optimizers[0].param_groups]

    of_output, of_backbone = last_rates([0.1, 0.001])
    assert of_output == pytest.approx(100 * of_backbone)
    with pytest.raises(SurvnetsError, match="would undo backbone_learning_rate"):
        last_rates(0.1)


def test_double_precision_trains_and_half_precision_times_are_refused():
    network = module(optimizer=None)
    trainer(precision="64-true").fit(network, DataLoader(ROWS, 16))
    assert np.isfinite(network.predict_curves(X).survival(TIMES)).all()
    with pytest.raises(SurvnetsError, match="rounds them into ties"):
        trainer(precision="bf16-true").fit(module(), DataLoader(ROWS, 16))


def test_curves_are_predicted_for_inputs_in_any_form():
    class Sum(nn.Module):
        def forward(self, first, second=0):
            return first + second

    network = SurvivalModule(Sum(), DeepHitHead.of(Y, 3), width=5)
    expected = network.predict_curves(2 * X).survival(TIMES)
    for inputs in [(X, X), {"first": X, "second": X}, 2 * X.double().numpy()]:
        np.testing.assert_array_equal(network.predict_curves(inputs).survival(TIMES), expected)


def test_what_would_have_no_effect_is_refused():
    with pytest.raises(SurvnetsError, match="CoxHead takes no loss_settings"):
        module(loss_settings={"alpha": 0.5})
    with pytest.raises(SurvnetsError, match="No head takes strata"):
        module().unpack({"inputs": X, "time": TIME, "event": EVENT, "strata": EVENT})
    with pytest.raises(SurvnetsError, match="at least 1"):
        module(micro_batch_size=0)


def test_micro_batches_draw_numpys_and_pythons_numbers_again():
    class Noise(nn.Module):
        def forward(self, rows):
            return rows * np.random.rand() * random.random()  # noqa: NPY002

    network = module(None, Noise())
    with seeded(0):
        outputs = torch.cat([network(part) for part in X[:40].split(10)])
        expected, next_number = gradient(network, network.loss(outputs, Y[:40])), random.random()
    with seeded(0):
        found = gradient(network, network.loss(in_micro_batches(network, X[:40], 10), Y[:40]))
        assert random.random() == next_number
    torch.testing.assert_close(found, expected)


def test_only_a_lone_row_is_normalised_by_the_running_statistics():
    allow_lone_rows(layer := nn.BatchNorm1d(5, eps=1e-12))
    torch.testing.assert_close(layer(X[:1]), X[:1])
    torch.testing.assert_close(layer(X), (X - X.mean(0)) / X.std(0, correction=0))


@heads
def test_a_head_works_on_the_device_of_its_outputs_and_is_pickled_without_it(head):
    outputs = torch.zeros(1, 1, len(head.start()), len(Y), device="meta")
    targets = [torch.tensor(target.copy(), device="meta")[None] for target in head.targets(Y)]
    settings = {name: outputs.new_ones(1, 1, 1) for name in head.loss_settings}
    assert head.loss(outputs, targets, settings).device.type == "meta"
    assert b"meta" not in pickle.dumps(head)
