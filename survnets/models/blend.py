"""The mean of several models' curves, with weights learnt from held-out curves."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from scipy.optimize import nnls
from sklearn.base import clone

from survnets.curves import AveragedCurves, Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, unknown
from survnets.metrics import TimeGrid
from survnets.metrics.brier import brier_products
from survnets.metrics.uncertainty import Patients
from survnets.models.base import Model, shipped_model
from survnets.models.fits import Siblings, TrainingLog
from survnets.models.names import name_and_config
from survnets.models.search import Search
from survnets.outcome import Floats, Ints, Outcome
from survnets.settings import Names, Seed, as_list
from survnets.shipped import choices

_CERTAIN = 5.0  # standard errors


class Blend(Model, saved_as="blend"):
    """A weighted mean of several models' curves.

    The weights minimise the integrated Brier score of the members' out-of-fold or out-of-bag
    curves, taken relative to the best member's, plus a penalty that draws them together.
    That penalty shuts a member out as the evidence grows that it is worse than the best.

    Args:
        members: Models by name, or a list of names, or None for the ``default_members``. In a
            comparison, a name stands for the model that is compared under it, and otherwise for
            the config of that name.
        shrinkage: The penalty is ``shrinkage / events`` times each squared weight, and
            ``exp(z ** 2 / 3)`` times that for a member that is z standard errors behind the best.
        random_state: The seed of the members that are not given as models.

    Attributes:
        members_, weights_: The fitted members and their weights, by name.
    """

    members: Mapping[str, Model] | Names | None = field(default=None, kw_only=False)
    shrinkage: NonNegativeFloat = 20.0
    random_state: Seed | None = 0

    takes_inputs = True

    @staticmethod
    def default_members() -> dict[str, Model]:
        """``hazard_net``, ``rsf``, ``coxnet`` and ``odds``."""
        return {name: shipped_model(name) for name in ("hazard_net", "rsf", "coxnet", "odds")}

    @property
    def parts(self) -> Mapping[str, Model]:
        return self.members if isinstance(self.members, Mapping) else self._members_among({}, {})

    def implied_settings(self) -> dict[str, Any]:
        if isinstance(self.members, Mapping):
            return {}
        configs = [name_and_config(choice)[1] for choice in as_list(self.members or ())]
        # Other names are those of a comparison's models, which are not known here.
        return {"members": self.parts} if set(configs) <= set(choices("model")) else {}

    def among(self, models: Mapping[str, Model], shared: Mapping[str, Any]) -> Self:
        if isinstance(self.members, Mapping):
            return self
        return self.with_settings({"members": self._members_among(models, shared)})

    def _members_among(
        self, models: Mapping[str, Model], shared: Mapping[str, Any]
    ) -> dict[str, Model]:
        if self.members is None:
            defaults = self.default_members()
            ready = {name: model for name, model in models.items() if _may_stand_in(model)}
        else:
            configs = dict(map(name_and_config, as_list(self.members)))
            ready = {name: model for name, model in models.items() if not isinstance(model, Blend)}
            defaults = {name: ready.get(name) or _shipped_member(configs[name]) for name in configs}
        shared = {**shared, "random_state": self.random_state}
        return {
            name: ready.get(name) or model.with_shared(shared) for name, model in defaults.items()
        }

    @property
    def outcome_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        first, *rest = (member.outcome_fields for member in self.parts.values())
        return tuple(set(first).intersection(*rest))

    @property
    def fitted_parts(self) -> Mapping[str, Model]:
        # Members that saw only the blend's columns are not the fits that their settings describe.
        return self.members_ if self.columns is None else {}

    @property
    def can_be_saved(self) -> bool:
        return all(member.can_be_saved for member in self.parts.values())

    def usable_columns(self, X: pd.DataFrame) -> list[str]:
        offered = X[super().usable_columns(X)]
        used = {name for member in self.parts.values() for name in member.usable_columns(offered)}
        return [name for name in offered if name in used]

    def holds_out_one_part(self, X: pd.DataFrame) -> bool:
        offered = X[self.usable_columns(X)]
        return any(member.holds_out_one_part(offered) for member in self.parts.values())

    def require_ready(self, X: pd.DataFrame) -> None:
        for member in self.parts.values():
            member.require_ready(X[self.usable_columns(X)])

    @property
    def extrapolates(self) -> bool:
        return all(member.extrapolates for member in self.parts.values())

    def follow_up_of(self, X: pd.DataFrame) -> Floats:
        weighted = [self.members_[name] for name, weight in self.weights_.items() if weight > 0]
        return np.min([member.follow_up_of(X) for member in weighted], axis=0)

    def check(self) -> Self:
        super().check()
        if self.members and not isinstance(self.members, Mapping):
            return self  # the names may be those of a comparison, which ``among`` looks up
        if not self.parts:
            raise SurvnetsError("A blend needs at least one member.")
        for member in self.parts.values():
            member.check()
        return self

    def training_log(self) -> TrainingLog:
        histories = [
            history.assign(member=name)
            for name, member in self.members_.items()
            if (history := member.training_log().history) is not None
        ]
        return TrainingLog(
            history=pd.concat(histories, ignore_index=True) if histories else None,
            weights=pd.DataFrame(self.weights_.items(), columns=["member", "weight"]),
        )

    def _fit(self, cohort: Cohort) -> None:
        self._fit_held_out(self._with_one_part(cohort), Siblings([self]))

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        # A table of inputs alone has nothing for the members that take none.
        able = {name: part for name, part in self.parts.items() if part.usable_columns(cohort.X)}
        self.members_ = {name: clone(member) for name, member in (able or self.parts).items()}
        curves = [member.fit_held_out(cohort) for member in self.members_.values()]
        groups = cohort.groups if cohort.validation is None else cohort.groups[cohort.validation]
        weights = blend_weights(cohort.held_out_y, curves, self.shrinkage, groups)
        self.weights_ = dict(zip(self.members_, weights.tolist(), strict=True))
        return AveragedCurves(curves, weights)

    def _curves(self, X: pd.DataFrame) -> Curves:
        curves = [member.unchecked_curves(X) for member in self.members_.values()]
        return AveragedCurves(curves, np.array(list(self.weights_.values())))


def _may_stand_in(model: Model) -> bool:
    """Whether it may replace a default member, which has all the columns."""
    inner = model.model if isinstance(model, Search) else model
    return not model.parts and model.columns is None and inner.columns is None


def _shipped_member(name: str) -> Model:
    if name not in choices("model"):
        raise unknown("model to blend called", name, choices("model"))
    return shipped_model(name)


def blend_weights(
    y: Outcome, curves: Sequence[Curves], shrinkage: float, groups: Ints | None = None
) -> Floats:
    """The weights of the members whose held-out ``curves`` these are."""
    products, losses = brier_products(y, curves, TimeGrid.of(y).times[::3])
    gaps = losses - losses[products.diagonal().argmin()]
    patients = Patients(len(y), groups)
    errors = np.array([patients.error((gap - gap.mean()) / len(gap)) for gap in gaps])
    z = np.nan_to_num(gaps.mean(axis=1) / (errors + 1e-12)).clip(max=_CERTAIN)
    ridge = shrinkage / y["event"].sum() * np.exp(z**2 / 3)
    return simplex_minimum(products / products.diagonal().min(), ridge)


def simplex_minimum(products: Floats, ridge: float | Floats) -> Floats:
    """The weights w >= 0, summing to 1, with the lowest ``w @ products @ w + sum(ridge * w ** 2)``.

    Among such weights ``w @ w`` differs only by a constant from the distance to equal ones.
    """
    # The same direction minimises w @ A @ w - 2 * sum(w) over w >= 0, which is least squares.
    lower = np.linalg.cholesky(products + (ridge + 1e-10) * np.eye(len(products)))
    weights = nnls(lower.T, np.linalg.solve(lower, np.ones(len(products))))[0]
    return weights / weights.sum()
