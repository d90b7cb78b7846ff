"""Strategies that propose settings, a batch at a time, and hear how they did."""

from collections.abc import Collection, Generator, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from survnets.errors import SurvnetsError
from survnets.identity import identity_of
from survnets.models.space import Range, Space

# Yields settings, and is sent their losses: NaN for a failure.
Proposals = Generator[list[dict[str, Any]], Sequence[float], None]

MOST_TRIALS = 10_000


def grid(space: Space, integers: Collection[str]) -> Proposals:
    """Every combination. ``integers`` names the settings that take whole numbers only."""
    axes = [
        values.grid(name in integers) if isinstance(values, Range) else values
        for name, values in space.items()
    ]
    if (size := prod(map(len, axes))) > MOST_TRIALS:
        raise SurvnetsError(
            f"The grid has {size:,} settings, and the limit is {MOST_TRIALS:,}. "
            "Give fewer values, or use search=random."
        )
    yield [dict(zip(space, values, strict=True)) for values in product(*axes)]


def random(space: Space, integers: Collection[str], n_trials: int, seed: int) -> Proposals:
    """A Latin hypercube: random, but each setting's values are covered evenly. No repeats."""
    rng = np.random.default_rng(seed)
    axes = []
    for name, values in space.items():
        shares = ((rng.permutation(n_trials) + rng.random(n_trials)) / n_trials).tolist()
        if isinstance(values, Range):
            axes.append([values.at(share, name in integers) for share in shares])
        else:
            axes.append([values[int(share * len(values))] for share in shares])
    settings = [dict(zip(space, values, strict=True)) for values in zip(*axes, strict=True)]
    yield list({identity_of(setting): setting for setting in settings}.values())


def optuna(
    space: Space, integers: Collection[str], n_trials: int, batch_size: int, seed: int
) -> Proposals:
    """Optuna's TPE sampler. Trials of one batch avoid each other by its constant liar."""
    import optuna

    def suggest(trial: optuna.Trial, name: str) -> Any:
        values = space[name]
        if isinstance(values, Range):
            return values.at(trial.suggest_float(name, 0, 1), name in integers)
        return values[trial.suggest_categorical(name, range(len(values)))]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=batch_size, constant_liar=True)
    study = optuna.create_study(sampler=sampler, direction="minimize")
    for start in range(0, n_trials, batch_size):
        trials = [study.ask() for _ in range(min(batch_size, n_trials - start))]
        losses = yield [{name: suggest(trial, name) for name in space} for trial in trials]
        for trial, loss in zip(trials, losses, strict=True):
            if np.isnan(loss):
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
            else:
                study.tell(trial, loss)
