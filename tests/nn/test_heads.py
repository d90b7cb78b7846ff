"""What every head promises, and the discrete heads beside pycox."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from pycox import models as pycox

from survnets import SurvnetsError, load_model, make_outcome, nn, simulate
from survnets.curves import StepCurves
from survnets.models import HazardNet

pytestmark = pytest.mark.filterwarnings("ignore:Time is 0")

MAKERS = {
    "cox": (nn.CoxHead.of, ("entry", "cause")),
    "deephit": (nn.DeepHitHead.of, ("cause",)),
    "hazard": (nn.HazardHead.of, ("entry", "cause")),
    "logistic": (nn.LogisticHazardHead.of, ("entry", "cause")),
    "mtlr": (nn.MTLRHead.of, ("cause",)),
    "weibull": (partial(nn.ParametricHead.of, "weibull"), ("entry", "upper")),
}
BINNED = ["deephit", "hazard", "logistic", "mtlr"]
MAKERS |= {
    f"coarse_{name}": (partial(nn.CoarseHead.around, MAKERS[name][0]), MAKERS[name][1])
    for name in BINNED
}
each_head = pytest.mark.parametrize(("make", "fields"), MAKERS.values(), ids=MAKERS)


def outcome(fields=(), seed=0, longest=20):
    """Ties, lone times and, unless rows enter late, time 0."""
    rng = np.random.default_rng(seed)
    time = rng.uniform(0.6, longest, 120)
    time[::2] = time[::2].round()
    event = rng.random(120) < 0.7
    if "entry" not in fields:
        time[:6] = 0
    extras = {
        "entry": time * rng.choice([0, 0.4, 0.99], 120),
        "upper": time + rng.integers(2, size=120),
        "cause": event * rng.integers(1, 4, 120),
    }
    return make_outcome(time, event, **{field: extras[field] for field in fields})


def loss_of(head, output, targets):
    settings = {name: output.new_full((1, 1, 1), v) for name, v in head.loss_settings.items()}
    targets = [torch.tensor(np.array(target))[None] for target in targets]
    return head.loss(output[None, None], targets, settings).squeeze()


def outputs(head, n_rows):
    noise = np.random.default_rng(0).normal(size=(len(head.start()), n_rows))
    return torch.tensor(head.start()[:, None] + noise / 2, requires_grad=True)


@each_head
@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize("is_training", [True, False])
def test_a_batchs_own_targets_give_the_loss_of_sliced_ones(make, fields, is_plain, is_training):
    fields = () if is_plain else fields
    head = make(outcome(fields))
    y = outcome(fields) if is_training else outcome(fields, seed=1, longest=30)
    first_cause = y["cause"] < 2 if "cause" in fields else y["event"]
    masks = (~y["event"], first_cause, y["time"] < 3, y["time"] > 18)
    for rows in [*map(np.flatnonzero, masks), np.arange(0, 120, 7), np.array([0])]:
        output = outputs(head, len(rows))
        sliced = loss_of(head, output, [target[rows] for target in head.targets(y)])
        found = loss_of(head, output, head.targets(y[rows]))
        assert found == sliced
        assert found.isfinite()
        assert torch.autograd.grad(found, output)[0].isfinite().all()


@pytest.mark.parametrize("name", [*BINNED, *(f"coarse_{name}" for name in BINNED)])
def test_an_event_beyond_the_bins_counts_as_outliving_them(name):
    head = MAKERS[name][0](outcome())
    output = outputs(head, 1)
    event, censored = (
        loss_of(head, output, head.targets(make_outcome([50], [code]))) for code in (1, 0)
    )
    assert event == censored


@pytest.mark.parametrize("name", ["coarse_hazard", "coarse_logistic"])
def test_an_event_between_coarse_times_counts_where_the_curve_next_steps(name):
    head = MAKERS[name][0](make_outcome([2] * 5 + [4] * 5 + [6] * 5, [1] * 14 + [0]))
    output = outputs(head, 1)
    at_2, at_4 = head.curves(output.detach().numpy()).survival([2, 4])[0]
    for time, chance in [(1, 1 - at_2), (3, at_2 - at_4)]:
        loss = loss_of(head, output, head.targets(make_outcome([time], [1])))
        assert loss.item() == pytest.approx(-np.log(chance), rel=1e-5)


def test_time_0_counts_as_half_the_smallest_training_time_in_any_batch():
    head = nn.ParametricHead.of("exponential", make_outcome([4, 6, 9], [1, 1, 0]))
    targets = head.targets(make_outcome([0], [1]))
    expected = head.centre[0] + 2 / np.exp(head.centre[0])
    assert loss_of(head, torch.zeros(1, 1), targets).item() == pytest.approx(expected)


@each_head
def test_no_field_or_cause_is_ignored(make, fields):
    head = make(outcome())
    for field in {"entry", "upper", "cause"} - set(fields):
        with pytest.raises(SurvnetsError, match=f"cannot handle .* '{field}'"):
            head.targets(outcome([field]))
    if "cause" in fields:
        with pytest.raises(SurvnetsError, match=r"cause 3, for which .* has no output"):
            head.targets(outcome(["cause"]))


@each_head
def test_a_head_trains_after_validating_in_inference_mode(make, fields):
    head = make(y := outcome(fields))
    output = outputs(head, len(y))
    with torch.inference_mode():
        loss_of(head, output, head.targets(y))
    assert torch.autograd.grad(loss_of(head, output, head.targets(y)), output)[0].any()


@pytest.mark.parametrize("name", ["logistic", "mtlr"])
def test_training_starts_from_aalen_johansen(name):
    make, fields = MAKERS[name]
    head = make(y := outcome(fields))
    found = head.curves(head.start()[:, None]).incidence(head.cuts[1:])
    # A hundredth of the probability is spread evenly, so that no logit is infinite.
    assert found == pytest.approx(StepCurves.of(y).incidence(head.cuts[1:]), abs=0.01)


@pytest.mark.parametrize(
    ("name", "function"), [("logistic", nn.logistic_hazard_loss), ("mtlr", nn.mtlr_loss)]
)
def test_a_discrete_head_and_its_function_give_the_probability_under_the_curves(name, function):
    make, fields = MAKERS[name]
    head = make(y := outcome(fields))
    output = outputs(head, len(y)).detach()
    curves = head.curves(output.numpy())
    event_bin = np.clip(np.searchsorted(head.cuts, y["time"]) - 1, 0, len(head.cuts) - 2)
    mass = np.diff(curves.incidence(head.cuts))[np.arange(len(y)), y["cause"] - 1, event_bin]
    chance = np.where(y["event"], mass, curves.survival_at_own(y["time"]))
    entry = {"entry": y["entry"]} if "entry" in fields else {}
    if entry:
        chance /= curves.survival_at_own(y["entry"])
    logits = output.T.reshape(len(y), 3, -1)
    found = loss_of(head, output, head.targets(y))
    assert found.item() == pytest.approx(-np.log(chance).mean(), rel=1e-5)
    assert found == function(logits, y["time"], y["cause"], head.cuts, **entry)


@pytest.mark.parametrize(
    ("head", "theirs"), [(nn.LogisticHazardHead, pycox.LogisticHazard), (nn.MTLRHead, pycox.MTLR)]
)
def test_discrete_curves_equal_pycoxs(head, theirs):
    head = head.of(outcome())
    output = outputs(head, 9).detach().numpy()
    network = torch.nn.Linear(len(output), len(output), bias=False)
    torch.nn.init.eye_(network.weight)
    expected = theirs(network, device="cpu").predict_surv(output.T.astype(np.float32))
    assert head.curves(output).survival(head.cuts[1:]) == pytest.approx(expected, abs=1e-6)


def test_a_hazard_head_without_times_takes_an_event_to_lie_in_its_bin():
    """Format 1 stored none."""
    head = replace(nn.HazardHead.of(outcome()), times=np.empty(0))
    output = outputs(head, 1)
    before, after = head.curves(output.detach().numpy()).survival(head.cuts[3:5])[0]
    loss = loss_of(head, output, head.targets(make_outcome([head.cuts[4]], [1])))
    assert loss.item() == pytest.approx(-np.log(before - after), rel=1e-5)


def test_a_saved_hazard_net_does_not_grow_with_the_training_rows(tmp_path):
    sizes = []
    for n_rows in (500, 5000):
        data, folder = simulate(n_rows, 5), tmp_path / str(n_rows)
        model = HazardNet(max_epochs=1, embedding_pieces=None).fit(data.X, data.y)
        model.forget_training()  # unique_times_, which every model keeps once
        model.save(folder)
        sizes.append((folder / "arrays.safetensors").stat().st_size)
        assert np.isfinite(load_model(folder).predict(data.X[:5])).all()
    assert sizes[1] < 1.05 * sizes[0]
