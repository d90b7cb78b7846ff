"""Fitting a neural model in the stack, together with its siblings of the same shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.data.folds import inner_folds
from survnets.models.fits import out_of_fold
from survnets.nn.device import choose_device
from survnets.nn.heads.base import Head
from survnets.nn.stack.batches import Batches, Member
from survnets.nn.stack.ensemble import Ensemble
from survnets.nn.stack.network import Network
from survnets.outcome import Bools, Floats, Outcome

if TYPE_CHECKING:
    from survnets.nn.stack.module import Progress
    from survnets.nn.stack.training import Training


class DivergenceError(ArithmeticError):
    """A loss was not finite. The one argument is the epoch."""


@dataclass(frozen=True)
class NetworkFit:
    """What either engine gives.

    Attributes:
        ensemble: The trained members.
        losses: By epoch, the mean training and held-out losses.
        best_epoch: The epoch whose weights were kept, from 1.
        held_out: The curves of the rows that some member held out.
        is_pruned: Whether a search stopped it early, because it was behind.
    """

    ensemble: Any
    losses: Floats
    best_epoch: int
    held_out: Curves
    is_pruned: bool = False


@dataclass(frozen=True)
class SharedStack:
    """What the models of one stack share. ``held_out`` is (member, row)."""

    x: Floats
    y: Outcome
    held_out: Bools
    training: "Training"

    @classmethod
    def of(
        cls,
        model: Any,
        cohort: Cohort,
        x: Floats,
        head: Head,
        settings: Sequence[Mapping[str, float]],
        judge: Callable[[Curves], float] | None = None,
    ) -> "SharedStack":
        """The stack of a ``model`` whose defaults are filled in, at each of the ``settings``.

        With a ``judge`` of held-out curves, the settings that are behind stop early.
        """
        from survnets.nn.stack.training import Training  # Lightning is slow to import

        folds = inner_folds(cohort, model.inner_folds, model.draw_seed())
        held_out = np.tile(folds, (model.n_seeds, 1))
        d_hidden, n_branches = branched(model.hidden_layer_sizes, head)
        network = Network(
            d_in=x.shape[1],
            d_hidden=d_hidden,
            d_out=len(head.start()),
            activation=model.activation,
            batch_norm=model.batch_norm,
            linear_skip=model.linear_skip,
            n_branches=n_branches,
        )
        batches = Batches(
            x,
            head.targets(cohort.y),
            [Member(key, rows) for key, rows in enumerate(held_out)],
            batch_size=model.batch_size or usual_batch_size(len(x)),
            n_units=sum(d_hidden),
            seed=model.draw_seed(),
            device=choose_device(model.accelerator),
        )
        training = Training(network, head, batches, settings, model.max_epochs, model.patience)
        stack = cls(x, cohort.y, held_out, training)
        if judge is not None:
            training.judge = lambda progress: judge(stack.fit_of(progress).held_out)
        return stack

    def fit(self, setting: Mapping[str, float]) -> NetworkFit:
        """The fit at one of the settings."""
        progress = self.training.finish(setting)
        if progress.has_diverged:
            raise DivergenceError(len(progress.losses))
        return self.fit_of(progress)

    def fit_of(self, progress: "Progress") -> NetworkFit:
        """The members of a setting at their best so far."""
        ensemble = Ensemble(
            network=self.training.network,
            weights=progress.weights.cpu().numpy(),
            moments=progress.moments.cpu().numpy(),
            heads=[self.training.head] * len(progress.weights),
        )
        outputs = ensemble.outputs(self.x)
        ensemble = ensemble.with_fitted_heads(outputs, self.y, ~self.held_out)
        return NetworkFit(
            ensemble=ensemble,
            losses=np.array(progress.losses),
            best_epoch=progress.best_epoch + 1,
            held_out=out_of_fold(ensemble.member_curves(outputs), self.held_out),
            is_pruned=progress.is_pruned,
        )


def branched(hidden_layer_sizes: Sequence[int], head: Head) -> tuple[list[int], int]:
    """The layers' widths and the number of branches: each has its own copy of the last layer."""
    if not hidden_layer_sizes:
        return [], 1
    return [*hidden_layer_sizes[:-1], hidden_layer_sizes[-1] * head.n_branches], head.n_branches


def usual_batch_size(n_rows: int) -> int:
    """For a plain table: an eighth of the rows, within bounds."""
    return min(max(n_rows // 8, 64), 1024)
