"""The mean of several models' curves, with weights learnt from held-out curves."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from scipy.optimize import nnls
from sklearn.base import clone

from survnets.curves import AveragedCurves, Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.metrics import TimeGrid
from survnets.metrics.brier import brier_products
from survnets.models.base import Model
from survnets.outcome import Floats, Outcome
from survnets.settings import Seed


class Blend(Model):
    """A weighted mean of the curves of ``members``; by default those of ``default_members``.

    The weights minimise the integrated Brier score of the members' out-of-fold or out-of-bag
    curves, plus ``shrinkage / events`` times their squared distance from equal weights, with the
    score taken relative to the best member's. See ``weights_`` and ``members_`` after the fit.
    """

    members: Mapping[str, Model] | None = field(default=None, kw_only=False)
    shrinkage: NonNegativeFloat = 10.0
    random_state: Seed = 0

    @staticmethod
    def default_members() -> dict[str, Model]:
        from survnets import models  # a blend of other members need not load torch

        # Unpenalised, Cox is ruined by rare levels and by many columns.
        penalties = {"alpha": [1, 4, 16, 64, 256, 1024, 4096]}
        return {
            "hazard_net": models.HazardNet(),
            "rsf": models.RandomSurvivalForest(),
            "cox": models.Search(models.CoxPH(), penalties, strategy="grid"),
            "odds": models.ProportionalOdds(),
        }

    @property
    def parts(self) -> Mapping[str, Model]:
        if self.members is not None:
            return self.members
        seed = {"random_state": self.random_state}
        return {name: own.with_shared(seed) for name, own in self.default_members().items()}

    @property
    def outcome_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        first, *rest = (member.outcome_fields for member in self.parts.values())
        return tuple(set(first).intersection(*rest))

    @property
    def fitted_parts(self) -> Mapping[str, Model]:
        return self.members_

    @property
    def can_be_saved(self) -> bool:
        return all(member.can_be_saved for member in self.parts.values())

    def check(self) -> Self:
        super().check()
        if not self.parts:
            raise SurvnetsError("A blend needs at least one member.")
        for member in self.parts.values():
            member.check()
        return self

    def training_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"weights": pd.DataFrame(self.weights_.items(), columns=["member", "weight"])}
        histories = [
            history.assign(member=name)
            for name, member in self.members_.items()
            if (history := member.training_tables().get("history")) is not None
        ]
        return tables | ({"history": pd.concat(histories, ignore_index=True)} if histories else {})

    def _fit(self, cohort: Cohort) -> None:
        self._fit_held_out(cohort)

    def _fit_held_out(self, cohort: Cohort) -> Curves:
        self.members_ = {name: clone(member).check() for name, member in self.parts.items()}
        curves = [member._fit_held_out(cohort) for member in self.members_.values()]
        for member in self.members_.values():
            member._finished(cohort)
        weights = blend_weights(cohort.held_out_y, curves, self.shrinkage)
        self.weights_ = dict(zip(self.members_, weights.tolist(), strict=True))
        return AveragedCurves(curves, weights)

    def _curves(self, X: pd.DataFrame) -> Curves:
        curves = [member.predict_curves(X) for member in self.members_.values()]
        return AveragedCurves(curves, np.array(list(self.weights_.values())))


def blend_weights(y: Outcome, curves: Sequence[Curves], shrinkage: float) -> Floats:
    products = brier_products(y, curves, TimeGrid.of(y).times[::3])
    return simplex_minimum(products / products.diagonal().min(), shrinkage / y["event"].sum())


def simplex_minimum(products: Floats, ridge: float) -> Floats:
    """The weights w >= 0, summing to 1, with the lowest ``w @ products @ w + ridge * w @ w``.

    Among such weights ``w @ w`` differs only by a constant from the distance to equal ones.
    """
    # The same direction minimises w @ A @ w - 2 * sum(w) over w >= 0, which is least squares.
    lower = np.linalg.cholesky(products + (ridge + 1e-10) * np.eye(len(products)))
    weights = nnls(lower.T, np.linalg.solve(lower, np.ones(len(products))))[0]
    return weights / weights.sum()
