"""A model's formula: the columns that it reads, and the features and strata that it makes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.design import Design
from survnets.data.formula import parse_formula
from survnets.data.variable import CATEGORIES
from survnets.errors import SurvnetsError, counted, warn
from survnets.io.columns import is_categorical, typed
from survnets.io.spelling import matches
from survnets.outcome import Floats, Ints
from survnets.records import Record


class Terms(Record, saved_as="terms"):
    """The standardised features of a formula, for tables without gaps.

    Attributes:
        design: The features.
        centre, scale: For each feature, what standardises it; 0 and 1 for a level.
        strata: The code of each stratum that training had, as ``Design.strata`` gives it.
        shares: The share of the training rows in each of those.
    """

    design: Design
    centre: Floats
    scale: Floats
    strata: Ints
    shares: Floats

    @classmethod
    def learn(cls, formula: str, X: pd.DataFrame) -> Self:
        design = Design.learn(formula, X, strata=True)
        if not design.parts:
            raise SurvnetsError(f"The formula '{formula}' has no predictor. Add one.")
        x = design.matrix(X)
        is_level = [all(design.variables[at].levels for at, _ in part) for part in design.parts]
        is_scaled = ~np.array(is_level) & (np.ptp(x, axis=0) > 0)
        strata, counts = np.unique(design.strata(X), return_counts=True)
        return cls(
            design=design,
            centre=np.where(is_scaled, x.mean(axis=0), 0),
            scale=np.where(is_scaled, x.std(axis=0), 1),
            strata=strata,
            shares=counts / len(X),
        )

    @property
    def feature_names(self) -> list[str]:
        return self.design.spelt(equals="=")

    @property
    def stratum_labels(self) -> list[dict[str, str]]:
        """For each of the ``strata``, its level in each column."""
        variables = [v for v in self.design.variables if v.function == "strata"]
        levels = {variable.column: variable.levels or [] for variable in variables}
        if not levels:
            return [{}]
        positions = np.unravel_index(self.strata, [len(held) for held in levels.values()])
        return [
            {column: levels[column][at] for column, at in zip(levels, stratum, strict=True)}
            for stratum in zip(*positions, strict=True)
        ]

    def transform(self, X: pd.DataFrame) -> Floats:
        """The matrix (rows, features)."""
        return (self.design.matrix(X) - self.centre) / self.scale

    def memberships(self, X: pd.DataFrame) -> Floats:
        """Each stratum's weight in each row, as (strata, rows): 1 for the row's own.

        A combination of levels that training lacked has the ``shares`` of all.
        """
        is_member = self.strata[:, None] == self.design.strata(X)
        if (is_new := ~is_member.any(axis=0)).any():
            warn(
                f"No training row shares the strata of {counted(int(is_new.sum()), 'row')}. Such "
                "a row gets the average over the strata."
            )
        return np.where(is_new, self.shares[:, None], is_member)


def read_by_formulas(
    cohort: Cohort, formulas: Iterable[str | None], group_by: str | None = None
) -> Cohort:
    """The cohort as some formulas see it, before its gaps are filled and its schema is taken.

    A column that they do not use becomes constant, so that new rows need not have it. Numbers
    that they use only as a category become labels, so that a gap gets the commonest, and a new one
    the average. The column ``group_by`` stays as it is.
    """
    X = cohort.X
    variables = [v for formula in formulas for v in parse_formula(formula, list(X.columns))[0]]
    used = {variable.column for variable in variables}
    as_numbers = {variable.column for variable in variables if variable.function not in CATEGORIES}
    kept = {*used, *matches([group_by] if group_by else [], X.columns).values()}
    columns = {name: X[name].array if name in kept else np.ones(len(X)) for name in X}
    for name in used - as_numbers:
        if not is_categorical(X[name]):
            columns[name] = typed(X[name], categorical=True).array
    return replace(cohort, X=pd.DataFrame(columns, X.index))
