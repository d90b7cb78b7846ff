"""The public losses, as a user's own loop calls them."""

import doctest
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch
from pycox.models import loss as pycox
from pycox.models.data import pair_rank_mat
from scipy import stats

from survnets import SurvnetsError, nn
from tests.support import data_path, reference

CUTS = np.array([0, 2, 3, 6, 10.0])
BINNED = [
    nn.deephit_loss,
    nn.deephit_likelihood_loss,
    nn.deephit_ranking_loss,
    nn.logistic_hazard_loss,
    nn.mtlr_loss,
    nn.piecewise_hazard_loss,
]
# Each loss as a function of (output, time, event), with the width of its output.
LOSSES = {loss.__name__: (partial(loss, cuts=CUTS), 4) for loss in BINNED} | {
    "cox": (nn.cox_loss, 1),
    "weibull": (nn.parametric_loss, 2),
    "mixture": (partial(nn.parametric_loss, family="cure_shifted_lognormal+gamma"), 7),
}
each_loss = pytest.mark.parametrize(("loss", "width"), LOSSES.values(), ids=LOSSES)


def normal(*shape):
    return torch.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)


def outcome(n_rows, n_causes=1):
    """Some times lie on a cut, and some beyond the last."""
    rng = np.random.default_rng(1)
    return rng.integers(1, 25, n_rows) / 2, rng.integers(n_causes + 1, size=n_rows)


def assert_same(found, expected, inputs, tolerance=1e-9):
    gradients = [torch.autograd.grad(value, inputs)[0].numpy() for value in (found, expected)]
    assert found.item() == pytest.approx(expected.item(), rel=tolerance)
    assert gradients[0] == pytest.approx(gradients[1], abs=tolerance)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_loss_with_strata_has_rs_maximum(ties):
    table = pd.read_csv(data_path("veteran.csv"))
    values = reference("cox")[f"veteran_strata_{ties}"]["values"]
    x = table.assign(treatmenttest=table["treatment"] == "test")[list(values["coef"])]
    coef = torch.tensor(list(values["coef"].values()), dtype=torch.float64, requires_grad=True)
    log_risk = torch.tensor(x.to_numpy(float)) @ coef
    loss = nn.cox_loss(log_risk, table.time, table.event, ties=ties, strata=table.cell_type)
    assert -loss.item() * values["events"] == pytest.approx(values["loglik"], rel=1e-10)
    assert torch.autograd.grad(loss, coef)[0].numpy() == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_loss_with_late_entry_equals_rs(ties):
    table = pd.read_csv(data_path("whas500.csv")).query("time > length_of_stay")
    values = reference("cox")[f"whas500_delayed_entry_{ties}"]["values"]
    x = table.assign(sexmale=table["sex"] == "male")[list(values["coef"])].to_numpy(float)
    log_risk = torch.tensor(x @ list(values["coef"].values()))
    loss = nn.cox_loss(log_risk, table.time, table.event, ties=ties, entry=table.length_of_stay)
    assert -loss.item() * values["events"] == pytest.approx(values["loglik"], rel=1e-10)


def test_matched_pairs_give_conditional_logistic_regression_at_any_offsets():
    log_risk, pair = normal(20), torch.arange(10).repeat(2)
    is_case = torch.arange(20) < 10
    found = nn.cox_loss(log_risk + 500 * pair, [2] * 20, is_case, entry=[1] * 20, strata=pair)
    assert_same(found, -(log_risk[:10] - log_risk[10:]).sigmoid().log().mean(), log_risk)


def test_cox_loss_takes_a_column_on_paper():
    """The risks are 1, 2 and 3, and the rows die in that order."""
    loss = nn.cox_loss(torch.tensor([[1.0], [2], [3]]).log(), [1, 2, 3], [1, 1, 0])
    assert loss.item() == pytest.approx(-np.log(1 / 6 * 2 / 5) / 2)


def at_ends_of_bins(n_rows, n_causes=1):
    """pycox's labels, and the times that they stand for."""
    rng = np.random.default_rng(2)
    bins, event = (torch.tensor(rng.integers(n, size=n_rows)) for n in (4, n_causes + 1))
    return bins, event, CUTS[bins + 1]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (nn.logistic_hazard_loss, pycox.nll_logistic_hazard),
        (nn.mtlr_loss, partial(pycox.nll_mtlr, epsilon=0)),
        (nn.deephit_likelihood_loss, partial(pycox.nll_pmf, epsilon=1e-300)),
    ],
)
def test_a_discrete_likelihood_equals_pycoxs(ours, theirs):
    logits, (bins, event, time) = normal(70, 4), at_ends_of_bins(70)
    assert_same(ours(logits, time, event, CUTS), theirs(logits, bins, event.double()), logits)


def test_the_ranking_term_equals_pycoxs():
    logits, (bins, event, time) = normal(70, 4), at_ends_of_bins(70)
    pairs = torch.tensor(pair_rank_mat(bins.numpy(), event.numpy()))
    expected = pycox.rank_loss_deephit_single(logits.float(), bins, event, pairs, 0.3)
    found = nn.deephit_ranking_loss(logits, time, event, CUTS, sigma=0.3)
    assert_same(found, expected, logits, tolerance=1e-6)  # pycox's needs float32


def test_deephit_loss_of_competing_risks_equals_pycoxs():
    logits, (bins, event, time) = normal(70, 3, 4), at_ends_of_bins(70, 3)
    pairs = torch.tensor(pair_rank_mat(bins.numpy(), event.numpy()))
    expected = pycox.DeepHitLoss(0.4, 0.3)(logits.float(), bins, event, pairs)
    found = nn.deephit_loss(logits, time, event, CUTS, alpha=0.4, sigma=0.3)
    assert_same(found, expected, logits, tolerance=1e-5)  # it adds 1e-7 inside its logs


def test_the_piecewise_hazard_equals_pycoxs():
    logits, (bins, event, ends) = normal(70, 4), at_ends_of_bins(70)
    share = np.append(np.random.default_rng(3).random(60), np.ones(10))
    time = ends - (1 - share) * np.diff(CUTS)[bins]
    expected = pycox.nll_pc_hazard_loss(logits, bins, event.double(), torch.tensor(share))
    assert_same(nn.piecewise_hazard_loss(logits, time, event, CUTS), expected, logits)


def passed(time):
    return torch.tensor(np.clip((time - CUTS[:-1]) / np.diff(CUTS), 0, 1))


def logistic_row(logits, time, cause, entry):
    hazard = logits.exp() / (1 + logits.exp().sum(0))
    at_entry = (1 - passed(entry) * hazard.sum(0)).prod()
    if cause == 0 or time > CUTS[-1]:
        return (1 - passed(time) * hazard.sum(0)).prod() / at_entry
    k = sum(time > CUTS[1:])
    return (1 - hazard.sum(0))[:k].prod() * hazard[cause - 1, k] / at_entry


def piecewise_row(logits, time, cause, entry):
    hazard = logits.exp().log1p()
    survival = (-(hazard * (passed(time) - passed(entry))).sum()).exp()
    if cause == 0 or time > CUTS[-1]:
        return survival
    return survival * hazard[cause - 1, sum(time > CUTS[1:])]


@pytest.mark.parametrize("n_causes", [1, 3])
@pytest.mark.parametrize(
    ("loss", "likelihood"),
    [(nn.logistic_hazard_loss, logistic_row), (nn.piecewise_hazard_loss, piecewise_row)],
)
def test_a_hazard_with_entry_and_causes_equals_brute_force(loss, likelihood, n_causes):
    logits, (time, event) = normal(80, n_causes, 4), outcome(80, n_causes)
    entry = time * np.random.default_rng(4).choice([0, 0.5, 0.95], 80)
    rows = [likelihood(*row) for row in zip(logits, time, event, entry, strict=True)]
    expected = -torch.stack(rows).log().mean()
    assert_same(loss(logits, time, event, CUTS, entry=entry), expected, logits)


def test_mtlr_with_two_causes_on_paper():
    """The weights are 6 and 3 for cause 1, 4 and 4 for cause 2, and 1 for outliving: 18 in all."""
    logits = torch.tensor([[2.0, 3], [1, 4]]).log().expand(3, 2, 2)
    loss = nn.mtlr_loss(logits, [1, 2, 1.5], [1, 2, 0], [0, 1, 2])
    assert loss.item() == pytest.approx(-np.log([6 / 18, 4 / 18, 4.5 / 18]).mean())


@pytest.mark.parametrize("loss", BINNED)
def test_a_time_on_a_cut_keeps_its_bin_in_float32(loss):
    logits, cuts = normal(2, 3), np.array([0, 0.1, 0.7, 1])
    expected = loss(logits, cuts[1:3], [1, 1], cuts)
    assert loss(logits, torch.tensor([0.1, 0.7]), [1, 1], cuts) == expected
    assert loss(logits, cuts[1:3], [1, 1], torch.tensor(cuts).float()) == expected


def weibull_parameters(log_scale, log_shape):
    return torch.tensor(np.column_stack(np.broadcast_arrays(log_scale, log_shape)))


def test_the_weibull_with_late_entry_equals_rs():
    table = pd.read_csv(data_path("whas500.csv")).query("time > length_of_stay")
    values = reference("censoring")["whas500_delayed_entry_weibull"]["values"]
    coef = values["coef"]
    effects = coef["sexmale"] * (table.sex == "male") + coef["heart_failure"] * table.heart_failure
    parameters = weibull_parameters(coef["scale"] + effects, coef["shape"])
    loss = nn.parametric_loss(parameters, table.time, table.event, entry=table.length_of_stay)
    assert -loss.item() * len(table) == pytest.approx(values["loglik"], rel=1e-9)


def test_the_weibull_with_left_censoring_equals_rs():
    table = pd.read_csv(data_path("veteran.csv"))
    values = reference("censoring")["veteran_left_and_right_weibull"]["values"]
    intercept, slope, log_sigma = values["coef"].values()
    parameters = weibull_parameters(intercept + slope * table.karnofsky, -log_sigma)
    lower = np.where((table.time < 20) & (table.event == 1), 0, table.time)
    loss = nn.parametric_loss(parameters, lower, table.event, upper=np.maximum(table.time, 20))
    assert -loss.item() * len(table) == pytest.approx(values["loglik"], rel=1e-9)


def test_a_mixture_with_intervals_equals_scipys():
    parts = stats.weibull_min(2, scale=3), stats.lognorm(0.5, scale=np.e)
    parameters = torch.tensor(np.log([3, 2, np.e, 0.5, 1 / 3])).expand(4, 5)
    time, event, upper = [2, 1, 4, 0], [1, 1, 0, 0], [2, 3, np.inf, np.inf]
    chances = [[part.pdf(2), part.sf(1) - part.sf(3), part.sf(4), 1] for part in parts]
    loss = nn.parametric_loss(parameters, time, event, "weibull+lognormal", upper=upper)
    assert loss.item() == pytest.approx(-np.log(np.dot([0.25, 0.75], chances)).mean())


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("has_events", [True, False])
def test_half_precision_loses_only_the_rounding_of_the_outputs(loss, width, dtype, has_events):
    layer, (time, event) = torch.nn.Linear(3, width), outcome(50)
    torch.nn.init.constant_(layer.weight, 0.2)
    torch.nn.init.zeros_(layer.bias)
    with torch.autocast("cpu", dtype):
        output = layer(normal(50, 3).float())
        found = loss(output, torch.tensor(time, dtype=dtype), event * has_events)
    assert (output.dtype, found.shape) == (dtype, ())
    assert found == loss(output.double(), time, event * has_events)
    found.backward()
    assert layer.weight.grad.isfinite().all()


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_extreme_outputs_give_a_finite_loss(loss, width, dtype):
    is_parametric = getattr(loss, "func", loss) is nn.parametric_loss
    output = (normal(50, width) * (10 if is_parametric else 300)).to(dtype)
    found = loss(output, *outcome(50))
    assert found.isfinite()
    gradient = torch.autograd.grad(found, output)[0]
    # Far from the data, a distribution's true gradient is too large for half precision.
    assert not gradient.isnan().any() if is_parametric else gradient.isfinite().all()


@each_loss
@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, 2], [1, 0, 1], r"time has the shape \(2,\), but needs \(3,\)"),
        ([1, 2, 3], [[1], [0], [1]], "event has the shape .* squeeze"),
        ([1, np.nan, 3], [1, 0, 1], "time must be a finite number.* row 2"),
        ([1, -2, 3], [1, 0, 1], "0 or more"),
        ([1, 2, 3], [1, 2, 1], "holds 2. .* recode"),
        ([1, 2, 3], [1, -1, np.nan], "holds -1.0, nan"),
        ([1, 0, 1], [0.5, 0.25, 1], "time before event"),
    ],
)
def test_a_wrong_outcome_is_refused(loss, width, time, event, message):
    with pytest.raises(SurvnetsError, match=message):
        loss(normal(3, width), torch.tensor(time), torch.tensor(event))


@each_loss
def test_a_wrong_output_is_refused(loss, width):
    for shape in [(3, width + 1), (3, 1, 1, width), ()]:
        with pytest.raises(SurvnetsError, match=r"has the shape .* but needs .*ive the network"):
            loss(torch.zeros(shape), [1, 2, 3], [1, 0, 1])
    with pytest.raises(SurvnetsError, match="at least one row"):
        loss(torch.zeros(0, width), [], [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.mtlr_loss(normal(1, 2), [1], [1], [1, 2, 3]), "cuts must start at 0"),
        (lambda: nn.mtlr_loss(normal(1, 2), [1], [1], [0, 2, 2]), "cuts must start at 0 and rise"),
        (lambda: nn.mtlr_loss(normal(1, 2, 4), [1], [3], CUTS), "a cause from 1 to 2"),
        (lambda: nn.deephit_loss(normal(1, 4), [1], [1], CUTS, alpha=2), "0 to 1"),
        (lambda: nn.deephit_loss(normal(1, 4), [1], [1], CUTS, sigma=0), "above 0"),
        (lambda: nn.cox_loss(normal(1), [1], [1], ties="Efron"), "Did you mean 'efron'"),
        (lambda: nn.cox_loss(normal(1), [1], [1], entry=[1]), "before time"),
        (lambda: nn.cox_loss(normal(1), [1], [1], strata=[np.nan]), "strata has missing"),
        (lambda: nn.parametric_loss(normal(1, 2), [0], [1]), "time 0 .* small time"),
        (lambda: nn.parametric_loss(normal(1, 2), [1], [1], "weibul"), "Did you mean"),
    ],
)
def test_a_wrong_option_is_refused(call, message):
    with pytest.raises(SurvnetsError, match=message):
        call()


@pytest.mark.parametrize("public", [*BINNED, nn.cox_loss, nn.parametric_loss, nn.ConcordanceIndex])
def test_the_examples_in_the_docstrings_hold(public):
    result = doctest.testmod(import_module(public.__module__), extraglobs={"torch": torch})
    assert result.attempted > 0
    assert result.failed == 0
