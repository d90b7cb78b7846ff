"""A user's optimiser and schedule, in the form that Lightning takes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pytorch_lightning as pl
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, OneCycleLR

from survnets.errors import SurvnetsError

Schedule = Callable[..., Any] | Mapping[str, Any]


def made_optimizer(make: Callable[..., Optimizer], groups: list[dict[str, Any]]) -> Optimizer:
    """The optimiser of these groups of parameters."""
    try:
        return make(groups)
    except TypeError as error:
        raise SurvnetsError(
            f"The optimizer cannot be made: {error}. It is called with the parameters, and with lr "
            "and weight_decay if a model is given those, as partial(torch.optim.SGD) can be."
        ) from error


def schedule_options(
    schedule: Schedule, optimizer: Optimizer, trainer: Callable[[], pl.Trainer]
) -> dict[str, Any]:
    """Lightning's ``lr_scheduler`` entry. Only a schedule of unknown length asks the trainer."""
    options = dict(schedule) if isinstance(schedule, Mapping) else {"scheduler": schedule}
    make = options.get("scheduler")
    if not callable(make):
        raise SurvnetsError(
            "lr_scheduler must be a function, as in partial(StepLR, step_size=10), or a dict that "
            "holds one as 'scheduler'. On the command line it is lr_scheduler._target_=NAME."
        )
    if _is_one_cycle_without_length(make):
        make = partial(make, total_steps=int(trainer().estimated_stepping_batches))
    had_two_rates = _n_rates(optimizer) > 1
    try:
        scheduler = make(optimizer)
    except TypeError as error:
        raise SurvnetsError(
            f"The lr_scheduler cannot be made of the optimiser alone: {error}. Give its other "
            "arguments, as in partial(CosineAnnealingLR, T_max=50)."
        ) from error
    if had_two_rates and _n_rates(optimizer) == 1:
        raise SurvnetsError(
            f"{type(scheduler).__name__} sets its own rates, and so would undo "
            "backbone_learning_rate. Give it two of each, for the output layer and the backbone, "
            "as in max_lr=[0.01, 0.0001]."
        )
    interval = "step" if isinstance(scheduler, OneCycleLR | CyclicLR) else "epoch"
    return {"monitor": "val_loss", "interval": interval, **options, "scheduler": scheduler}


def _is_one_cycle_without_length(make: Callable[..., Any]) -> bool:
    if not isinstance(make, partial) or make.func is not OneCycleLR:
        return False
    return not make.keywords.keys() & {"total_steps", "epochs", "steps_per_epoch"}


def _n_rates(optimizer: Optimizer) -> int:
    """A warm-up may start every group at 0, so this counts the rates that a schedule scales."""
    return len({group.get("initial_lr", group.get("lr")) for group in optimizer.param_groups})
