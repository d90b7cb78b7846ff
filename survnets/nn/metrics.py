"""Harrell's C and the integrated Brier score, as torchmetrics.

Neither is a mean over batches: C compares rows across them, and the Brier score weighs rows by a
curve of censoring that comes from all. So each keeps its rows, and scores them together.
"""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from survnets.curves import Curves, TabulatedCurves
from survnets.errors import SurvnetsError, warn
from survnets.metrics import harrell_c, integrated_brier_score
from survnets.metrics.censoring import Censoring
from survnets.metrics.checks import forecast
from survnets.nn.losses.inputs import Column, as_array, checked_outcome, one_per_row, wrong_shape
from survnets.outcome import Cause, Floats, Outcome, cause_codes, entries, make_outcome

_ROUNDING = 0.01  # bfloat16 holds a probability to about 0.004


class _RowMetric(Metric):
    """Keeps every row's predictions and outcome, and gathers them from all devices.

    The states are flat and in float64. A device without rows sends a flat, empty tensor of the
    metric's ``dtype``, and gathering needs all to be alike.
    """

    is_differentiable = False
    full_state_update = False

    predictions: list[Tensor]
    outcomes: list[Tensor]

    def __init__(self, cause: Cause, **options: Any) -> None:
        super().__init__(**options)
        self.cause = cause
        self.add_state("predictions", default=[], dist_reduce_fx="cat")
        self.add_state("outcomes", default=[], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        return torch.float64

    def _outcome(self, n_rows: int, time: Column, event: Column, entry: Column | None) -> Outcome:
        n_causes = 1 if self.cause is None else None
        return checked_outcome(n_rows, time, event, n_causes=n_causes, entry=entry)

    def _keep(self, predictions: Floats, y: Outcome) -> None:
        outcomes = np.column_stack([y["time"], cause_codes(y), entries(y)])
        for state, values in ((self.predictions, predictions), (self.outcomes, outcomes)):
            state.append(torch.tensor(values.ravel(), dtype=self.dtype, device=self.device))

    @abstractmethod
    def _score(self, predictions: Floats, y: Outcome) -> float:
        """From the predictions (rows, values) of all batches and devices."""

    def compute(self) -> Tensor:
        """The score of all rows since the last ``reset``, or NaN without any."""
        score = np.nan
        if len(self.outcomes):
            time, codes, entry = as_array(dim_zero_cat(self.outcomes)).reshape(-1, 3).T
            y = make_outcome(
                time,
                codes > 0,
                entry=np.maximum(entry, 0) if np.isfinite(entry).any() else None,
                cause=None if self.cause is None else codes,
            )
            score = self._score(as_array(dim_zero_cat(self.predictions)).reshape(len(y), -1), y)
        return torch.tensor(score, dtype=self.dtype, device=self.device)


class ConcordanceIndex(_RowMetric):
    """Harrell's C over all batches and devices, as ``survnets.metrics.harrell_c`` gives it.

    It is the share of comparable pairs in which the row with the earlier event has the higher
    risk. Tied risks score one half. Without a comparable pair it is NaN.

    Args:
        cause: The cause to score, where several compete.
        **options: Those of ``torchmetrics.Metric``.

    Example:
        >>> metric = ConcordanceIndex()
        >>> metric.update(torch.tensor([0.9, 0.1]), time=[2.0, 5.0], event=[1, 1])
        >>> metric.update(torch.tensor([0.5]), time=[7.0], event=[0])
        >>> metric.compute()
        tensor(0.6667, dtype=torch.float64)

    References:
        Harrell, Califf, Pryor, Lee and Rosati (1982), Evaluating the yield of medical tests.
    """

    higher_is_better = True

    def __init__(self, *, cause: Cause = None, **options: Any) -> None:
        super().__init__(cause, **options)

    def update(
        self, risk: Column, time: Column, event: Column, entry: Column | None = None
    ) -> None:
        """Add a batch.

        Args:
            risk: (rows,) or (rows, 1). Higher is worse.
            time: (rows,), the time of the event or of censoring.
            event: (rows,), 0 for censoring, else 1 or, if ``cause`` is set, the row's cause.
            entry: (rows,). A row is at risk in (entry, time].
        """
        scores = one_per_row("risk", torch.tensor(as_array(risk).astype(float)))
        self._keep(scores.numpy(), self._outcome(len(scores), time, event, entry))

    def _score(self, predictions: Floats, y: Outcome) -> float:
        return harrell_c(y, predictions[:, 0], cause=self.cause)


class IntegratedBrierScore(_RowMetric):
    """The IBS over all batches and devices, as ``survnets.metrics.integrated_brier_score`` has it.

    It is the squared error of the predicted survival, weighted for censoring, and averaged over
    the rows and the span of ``times``. It is NaN if follow-up ends within that span.

    Args:
        times: At least two rising times, such as ``TimeGrid.of(y).times``.
        censoring_from: The outcomes on which censoring is estimated; by default the scored rows.
        cause: The cause to score, where several compete.
        **options: Those of ``torchmetrics.Metric``.

    Example:
        >>> metric = IntegratedBrierScore(times=[1, 3])
        >>> metric.update(torch.tensor([[1.0, 0.5], [1.0, 0.5]]), time=[2.0, 5.0], event=[1, 1])
        >>> metric.compute()
        tensor(0.1250, dtype=torch.float64)

    References:
        Graf, Schmoor, Sauerbrei and Schumacher (1999), Assessment and comparison of prognostic
        classification schemes for survival data.
    """

    higher_is_better = False

    def __init__(
        self,
        times: Column,
        censoring_from: Outcome | None = None,
        *,
        cause: Cause = None,
        **options: Any,
    ) -> None:
        super().__init__(cause, **options)
        self.times = as_array(times).astype(float)
        self.censoring_from = censoring_from
        is_list = self.times.ndim == 1 and len(self.times) > 1 and np.isfinite(self.times).all()
        if not is_list or self.times[0] < 0 or (np.diff(self.times) <= 0).any():
            raise SurvnetsError(
                "times must be two or more rising times, none below 0. Try TimeGrid.of(y).times."
            )

    def update(
        self, survival: Column | Curves, time: Column, event: Column, entry: Column | None = None
    ) -> None:
        """Add a batch.

        Args:
            survival: The rows' ``Curves``, or their values (rows, times). Values are given each
                row's entry and, if ``cause`` is set, are one minus that cause's incidence.
            time: (rows,), the time of the event or of censoring.
            event: (rows,), 0 for censoring, else 1 or, if ``cause`` is set, the row's cause.
            entry: (rows,). A row is at risk in (entry, time].
        """
        if isinstance(survival, Curves):
            y = self._outcome(len(survival), time, event, entry)
            values = forecast(y, survival, self.cause).survival(self.times)
        else:
            values = self._checked(as_array(survival).astype(float))
            y = self._outcome(len(values), time, event, entry)
        self._keep(values, y)

    def _checked(self, survival: Floats) -> Floats:
        if survival.shape[1:] != self.times.shape:
            remedy = "Give each row's survival at each of the metric's times."
            raise wrong_shape("survival", survival, f"(rows, {len(self.times)})", remedy)
        if not (np.diff(survival, prepend=1, append=0) <= _ROUNDING).all():
            raise SurvnetsError(
                "survival must lie between 0 and 1, and never rise with time. "
                "Pass the probability of no event by each time, and not logits or an incidence."
            )
        return survival

    def _score(self, predictions: Floats, y: Outcome) -> float:
        # No error, since one batch, or Lightning's sanity check, may well end early.
        if not Censoring(y, self.censoring_from).at(self.times[-1:])[0]:
            warn(
                f"Follow-up ends by time {self.times[-1]:g}, so the integrated Brier score is NaN. "
                "Score more rows together, or choose earlier times."
            )
            return np.nan
        curves = _Forecasts(self.times, 1 - predictions[:, None, :], interpolate=False)
        return integrated_brier_score(y, curves, self.times, self.censoring_from, cause=self.cause)


class _Forecasts(TabulatedCurves):
    """Curves that are already those of the scored cause, and given each row's entry."""

    def of_cause(self, cause: Cause) -> Self:
        return self

    def given(self, survived: ArrayLike) -> Self:
        return self
