"""Linear predictors: which covariates act on which parameter."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from survnets.data.design import Design
from survnets.data.fit_inputs import design_columns
from survnets.data.redundancy import independent_columns
from survnets.distributions.base import Distribution, Parameter
from survnets.distributions.curves import ParametricCurves
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Bools, Floats
from survnets.records import Record

NO_COVARIATES = "1"


def stem(name: str) -> str:
    """``shape`` for a mixture's ``shape_2``."""
    return re.sub(r"(_\d+)+$", "", name)


def parameter_keys(distribution: Distribution) -> list[str]:
    """Each parameter's name and stem."""
    names = [parameter.name for parameter in distribution.parameters]
    return list(dict.fromkeys(key for name in names for key in (stem(name), name)))


def formulas_of(
    distribution: Distribution, formula: str | None, covariates: Mapping[str, str]
) -> list[str | None]:
    """One for each parameter. A key of ``covariates`` is a parameter's name or its stem."""
    parameters = distribution.parameters
    known = parameter_keys(distribution)
    for name in covariates:
        if name not in known:
            raise unknown(f"parameter of {distribution.name} called", name, known)

    def formula_of(parameter: Parameter) -> str | None:
        usual = formula if parameter.role == "location" else NO_COVARIATES
        chosen = covariates.get(parameter.name, covariates.get(stem(parameter.name), usual))
        if parameter.role == "threshold" and chosen != NO_COVARIATES:
            raise SurvnetsError("A free threshold takes no covariates. Take it out of covariates.")
        return chosen

    return [formula_of(parameter) for parameter in parameters]


class Basis(NamedTuple):
    """Uncorrelated columns of unit variance, after one of ones, that span a design.

    ``back`` turns their coefficients into the intercept and the slopes of the design, with 0 for a
    column that ``is_redundant``. ``sd`` is that of each column of the design.
    """

    columns: Floats
    back: Floats
    is_redundant: Bools
    sd: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Basis":
        mean, sd = matrix.mean(0), matrix.std(0)
        scale = np.where(sd > 1e-14 * np.abs(mean), sd, np.inf)
        scores = (matrix - mean) / scale / np.sqrt(len(matrix))
        gram = scores.T @ scores
        kept = np.flatnonzero(independent_columns(gram))
        whiten = np.zeros((len(gram), len(kept)))
        if len(kept):
            factor = np.linalg.cholesky(gram[np.ix_(kept, kept)])
            whiten[kept] = solve_triangular(factor, np.eye(len(kept)), lower=True).T
        slopes = whiten / scale[:, None]
        back = np.block([[np.ones(1), -mean @ slopes], [np.zeros((len(gram), 1)), slopes]])
        columns = np.insert(scores @ whiten * np.sqrt(len(matrix)), 0, 1, axis=1)
        return cls(columns, back, np.append(False, ~whiten.any(axis=1)), np.append(0, sd))


class LinearPredictors(Record, saved_as="linear_predictors"):
    """For each parameter a design; ``coef`` holds for each its intercept and then its slopes."""

    distribution: Distribution
    designs: list[Design]
    coef: Floats

    @property
    def has_covariates(self) -> bool:
        """Whether any parameter has a slope."""
        return any(design.names for design in self.designs)

    @property
    def owners(self) -> list[int]:
        """The position of each coefficient's parameter."""
        widths = [1 + len(design.parts) for design in self.designs]
        return np.repeat(np.arange(len(widths)), widths).tolist()

    @property
    def is_spline(self) -> Bools:
        """For each coefficient, whether it is part of a spline."""
        return np.concatenate([np.append(False, design.is_spline) for design in self.designs])

    @property
    def names(self) -> list[str]:
        """``scale`` for an intercept, ``age`` for a slope of the location, else ``shape(age)``."""
        parameters, names = self.distribution.parameters, []
        is_alone = len(self.distribution.positions("location")) == 1
        for parameter, design in zip(parameters, self.designs, strict=True):
            names.append(parameter.name)
            for term in design.names:
                is_free = all(term != other.name for other in parameters)
                is_bare = is_alone and parameter.role == "location" and is_free
                names.append(term if is_bare else f"{parameter.name}({term})")
        return names

    def matrices(self, X: Any = None) -> Sequence[Floats]:
        """For each parameter, (rows, coefficients). Without covariates, X may be left out."""
        if X is None and self.has_covariates:
            raise SurvnetsError("This fit has covariates, so its curves need a table of them, X.")
        table = pd.DataFrame(index=[0]) if X is None else design_columns(X, self.designs)
        matrices = [np.insert(design.matrix(table), 0, 1, axis=1) for design in self.designs]
        if (has_gap := np.isnan(np.hstack(matrices)).any(axis=1)).any():
            rows = listing(np.flatnonzero(has_gap) + 1)
            raise SurvnetsError(f"A covariate is missing in row {rows}. Fill it in.")
        return matrices

    def curves(self, X: Any = None) -> ParametricCurves:
        """The distribution of each row of ``X``."""
        owners = np.array(self.owners)
        theta = [matrix @ self.coef[owners == at] for at, matrix in enumerate(self.matrices(X))]
        # Far outside the fitted rows, a shape would overflow.
        bounds = {"location": 500, "threshold": np.inf, "centre": np.inf, "gap": 500}
        roles = [parameter.role for parameter in self.distribution.parameters]
        most = np.array([[bounds.get(role, 50)] for role in roles])
        return ParametricCurves(self.distribution, np.clip(theta, -most, most))
