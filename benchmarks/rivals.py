"""Three other ways to train a sweep: pycox, a bare torch loop, and a ``torch.func.vmap`` ensemble.

Each trains the same network on the same folds, scores the held-out rows in every epoch, keeps the
best weights, and gives each setting's held-out survival.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torchtuples as tt
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from survnets.data import Cohort, Encoder
from survnets.data.examples import import_pycox
from survnets.data.folds import inner_folds
from survnets.outcome import Bools, Floats

pycox = import_pycox("models")

Setting = dict[str, float]
Tensors = dict[str, Tensor]

HIDDEN = [32, 32, 32]
N_BINS, ALPHA, SIGMA = 30, 0.2, 0.3  # DeepHit's


@dataclass(frozen=True)
class Work:
    """What every side is given. ``model`` is DeepSurv or DeepHit."""

    model: str
    cohort: Cohort
    batch: int
    n_epochs: int
    device: str

    @property
    def d_out(self) -> int:
        return 1 if self.model == "DeepSurv" else N_BINS

    @cached_property
    def times(self) -> Floats:
        return np.linspace(*np.percentile(self.cohort.y["time"], [5, 90]), 20)

    def features(self) -> Floats:
        return Encoder().learn(self.cohort.X).transform(self.cohort.X).astype(np.float32, order="C")

    def folds(self) -> Bools:
        """The held-out rows, as (fold, row)."""
        return inner_folds(self.cohort, 5, seed=0)

    def labels(self) -> tuple[tuple[np.ndarray, ...], Floats | None]:
        """Times and events as pycox takes them, and DeepHit's cuts."""
        target = tuple(self.cohort.y[part].astype(np.float32) for part in ("time", "event"))
        if self.model == "DeepSurv":
            return target, None
        bins = pycox.DeepHitSingle.label_transform(N_BINS)
        return bins.fit_transform(*target), bins.cuts


class KeepBest(tt.callbacks.Callback):
    """The weights of the best epoch, as survnets keeps them: in memory, not in a file."""

    lowest = np.inf

    def on_epoch_end(self) -> None:
        if (loss := self.model.val_metrics.scores["loss"]["score"][-1]) < self.lowest:
            self.lowest, self.weights = loss, copy.deepcopy(self.model.net.state_dict())


def pycox_loop(work: Work, settings: list[Setting]) -> list[Floats]:
    x, (target, cuts) = work.features(), work.labels()
    peer = pycox.CoxPH
    if work.model == "DeepHit":
        peer = partial(pycox.DeepHitSingle, alpha=ALPHA, sigma=SIGMA, duration_index=cuts)

    def fit(setting: Setting, held_out: Bools) -> Floats:
        net = tt.practical.MLPVanilla(x.shape[1], HIDDEN, work.d_out, dropout=setting["dropout"])
        model, best = peer(net, _adamw(net, setting), device=work.device), KeepBest()
        training, validation = (
            (x[rows], tuple(part[rows] for part in target)) for rows in (~held_out, held_out)
        )
        model.fit(*training, work.batch, work.n_epochs, [best], verbose=False, val_data=validation)
        net.load_state_dict(best.weights)
        if work.model == "DeepSurv":
            model.compute_baseline_hazards()
        curves = model.predict_surv_df(validation[0])
        return np.array([np.interp(work.times, curves.index, row) for row in curves.to_numpy().T])

    return _held_out_survival(work, settings, fit)


def bare_loop(work: Work, settings: list[Setting]) -> list[Floats]:
    """One network after another, with no DataLoader and with torch's fused AdamW."""
    rows = _Rows(work)

    def fit(setting: Setting, held_out: Bools) -> Floats:
        net = _network(rows, partial(nn.Dropout, setting["dropout"]))
        optimizer, lowest = _adamw(net, setting, fused=True), np.inf
        training, validation = rows.where(~held_out), rows.where(held_out)
        for _ in range(work.n_epochs):
            net.train()
            for batch in rows.batches(training, len(training)):
                optimizer.zero_grad()
                rows.loss(net(rows.x[batch]), batch).backward()
                optimizer.step()
            with torch.no_grad():
                loss = rows.loss(net.eval()(rows.x[validation]), validation).item()
            if loss < lowest:
                lowest, best = (
                    loss,
                    {name: values.clone() for name, values in net.state_dict().items()},
                )
        net.load_state_dict(best)
        return rows.survival(net(rows.x).detach(), held_out)

    return _held_out_survival(work, settings, fit)


def vmap_ensemble(work: Work, settings: list[Setting]) -> list[Floats]:
    """All settings and folds at once, as in torch's tutorial on ensembles."""
    rows, folds = _Rows(work), work.folds()
    members = [(setting, held_out) for setting in settings for held_out in folds]
    nets = [_network(rows, partial(_Dropout, setting["dropout"])) for setting, _ in members]
    weights, buffers = stack_module_state(nets)
    state, net = weights | buffers, nets[0]
    optimizer = _EnsembleAdamW(weights, [setting for setting, _ in members])

    def member_loss(member: Tensors, batch: Tensor) -> Tensor:
        return rows.loss(functional_call(net, member, rows.x[batch]), batch)

    losses = vmap(member_loss, randomness="different")
    # vmap needs batches of one size, so a fold with a row more than the others leaves it out.
    n_training, n_held_out = min((~folds).sum(axis=1)), min(folds.sum(axis=1))
    training = [rows.where(~held_out) for held_out in folds]
    validation = torch.stack([rows.where(held_out)[:n_held_out] for _, held_out in members])
    lowest = torch.full([len(members)], torch.inf, device=work.device)
    best = {name: values.detach().clone() for name, values in state.items()}
    for _ in range(work.n_epochs):
        net.train()
        for batches in zip(*(rows.batches(fold, n_training) for fold in training), strict=True):
            optimizer.step(losses(state, torch.stack(batches).repeat(len(settings), 1)).sum())
        with torch.no_grad():
            net.eval()
            loss = losses(state, validation)
            is_better, lowest = loss < lowest, torch.minimum(loss, lowest)
            for name, values in state.items():
                best[name][is_better] = values[is_better]
    outputs = iter(vmap(lambda member: functional_call(net, member, rows.x))(best))
    return _held_out_survival(work, settings, lambda _, fold: rows.survival(next(outputs), fold))


class _Rows:
    """The table on the device, with the quickest plain forms of the two losses."""

    def __init__(self, work: Work) -> None:
        self.work, (self.target, self.cuts) = work, work.labels()
        self.x, self.time, self.event = (
            torch.tensor(values, device=work.device) for values in (work.features(), *self.target)
        )

    def where(self, is_chosen: Bools) -> Tensor:
        return torch.tensor(np.flatnonzero(is_chosen), device=self.work.device)

    def batches(self, rows: Tensor, n_rows: int) -> tuple[Tensor, ...]:
        """An epoch's, from ``n_rows`` of the ``rows``."""
        shuffled = rows[torch.randperm(len(rows), device=rows.device)[:n_rows]]
        return shuffled.tensor_split(-(-n_rows // self.work.batch))

    def loss(self, output: Tensor, rows: Tensor) -> Tensor:
        time, event = self.time[rows], self.event[rows]
        if self.work.model == "DeepSurv":  # like pycox, it ignores ties
            order = time.argsort(descending=True)
            log_risk, event = output[order, 0], event[order]
            at_risk = (log_risk - log_risk.max().detach()).exp().cumsum(0)
            terms = at_risk.log() + log_risk.max().detach() - log_risk
            return (terms * event).sum() / event.sum().clamp(min=1)
        mass, observed_bin = _mass(output), time[:, None]
        incidence = mass.cumsum(1)
        observed_mass, observed_incidence = (
            mass.gather(1, observed_bin)[:, 0],
            incidence.gather(1, observed_bin)[:, 0],
        )
        likelihood = torch.where(event > 0, observed_mass, 1 - observed_incidence).clamp(min=1e-7)
        # The ranking term is summed by bin, as in survnets, which spares a matrix of all pairs.
        outlives = torch.arange(N_BINS, device=time.device) < (time + 1 - event)[:, None]
        rivals = ((incidence / SIGMA).exp() * outlives).sum(0)
        ranking = ((-observed_incidence / SIGMA).exp() * rivals[time] * event).sum() / len(
            rows
        ) ** 2
        return (1 - ALPHA) * ranking - ALPHA * likelihood.log().mean()

    def survival(self, output: Tensor, held_out: Bools) -> Floats:
        """That of the held-out rows, from the ``output`` of all rows."""
        output, times = output.cpu(), self.work.times
        if self.cuts is not None:
            curves = 1 - _mass(output[held_out]).cumsum(1).numpy()
            return np.array([np.interp(times, self.cuts, curve) for curve in curves])
        risk = output[:, 0].exp().numpy()
        time, event = (part[~held_out] for part in self.target)
        order = np.argsort(time)
        at_risk = risk[~held_out][order][::-1].cumsum()[::-1]
        baseline = np.interp(times, time[order], (event[order] / at_risk).cumsum())
        return np.exp(-np.outer(risk[held_out], baseline))


class _Dropout(nn.Module):
    """Its rate is a buffer, so that each member of an ensemble has its own."""

    rate: Tensor

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.register_buffer("rate", torch.tensor(rate))

    def forward(self, x: Tensor) -> Tensor:
        return x * ((torch.rand_like(x) >= self.rate) / (1 - self.rate)) if self.training else x


class _EnsembleAdamW:
    """torch's AdamW has one rate for a tensor, where each member needs its own."""

    def __init__(self, weights: Tensors, settings: list[Setting]) -> None:
        self.weights, self.n_steps = list(weights.values()), 0
        self.moments = [
            (torch.zeros_like(weight), torch.zeros_like(weight)) for weight in self.weights
        ]
        self.rate, decay = (
            self.weights[0].new_tensor([setting[name] for setting in settings])
            for name in ("learning_rate", "weight_decay")
        )
        self.shrink = 1 - self.rate * decay

    def step(self, loss: Tensor) -> None:
        self.n_steps += 1
        correction = (1 - 0.999**self.n_steps) ** 0.5
        size = correction / (1 - 0.9**self.n_steps)
        parts = zip(
            self.weights, torch.autograd.grad(loss, self.weights), self.moments, strict=True
        )
        for weight, gradient, (mean, square) in parts:
            shape = (-1,) + (1,) * (weight.ndim - 1)
            mean.lerp_(gradient, 0.1)
            square.lerp_(gradient.square(), 0.001)
            update = mean / square.sqrt().add_(1e-8 * correction)
            weight.detach().mul_(self.shrink.view(shape))
            weight.detach().addcmul_(update, self.rate.view(shape), value=-size)


def _network(rows: _Rows, dropout: Callable[[], nn.Module]) -> nn.Module:
    layers: list[nn.Module] = []
    for d_from, d_to in pairwise([rows.x.shape[1], *HIDDEN]):
        layers += [nn.Linear(d_from, d_to), nn.ReLU(), nn.BatchNorm1d(d_to), dropout()]
    return nn.Sequential(*layers, nn.Linear(HIDDEN[-1], rows.work.d_out)).to(rows.work.device)


def _adamw(net: nn.Module, setting: Setting, **options: Any) -> torch.optim.AdamW:
    rate, decay = setting["learning_rate"], setting["weight_decay"]
    return torch.optim.AdamW(net.parameters(), rate, weight_decay=decay, **options)


def _mass(logits: Tensor) -> Tensor:
    """Each bin's probability. Outliving the bins has the logit 0."""
    return nn.functional.pad(logits, (0, 1)).softmax(1)[:, :-1]


def _held_out_survival(
    work: Work, settings: list[Setting], of_fold: Callable[[Setting, Bools], Floats]
) -> list[Floats]:
    """For each setting, that of every row which some fold holds out."""
    folds, results = work.folds(), []
    for setting in settings:
        survival = np.empty((folds.shape[1], len(work.times)))
        for held_out in folds:
            survival[held_out] = of_fold(setting, held_out)
        results.append(survival[folds.any(axis=0)])
    return results
