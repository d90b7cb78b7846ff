"""What the regressions by partial likelihood share: their rows, errors and tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.design import Design, complete_cases
from survnets.data.fit_inputs import design_columns
from survnets.errors import SurvnetsError, listing, warn
from survnets.outcome import Bools, Floats, Ints, Outcome
from survnets.stats.cox_residuals import Stratum
from survnets.stats.inference import (
    ChiSquare,
    clustered_variance,
    inverse,
    ratio_columns,
    with_ties_restored,
)
from survnets.stats.partial_likelihood import (
    CoxFit,
    Likelihood,
    PartialLikelihood,
    Ties,
    fit_cox,
)
from survnets.stats.spline_contrasts import spline_contrasts


@dataclass(frozen=True, eq=False)
class Regression:
    """A regression that was fitted by a partial likelihood.

    Attributes:
        used: Marks the rows of the table that were fitted. The other arrays hold those alone.
        x, centre: The design matrix less its means, and those means.
        clusters: If given, standard errors are the sandwich estimate over these groups of rows.
    """

    design: Design
    fit: CoxFit
    used: Bools
    x: Floats
    centre: Floats
    y: Outcome
    weights: Floats
    strata: Ints
    clusters: Ints | None
    likelihood: Likelihood
    ties: Ties
    confidence: float

    ratio_name: ClassVar[str] = "hazard_ratio"

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        formula: str | None,
        weights: Floats,
        ties: Ties,
        robust: bool | None,
        confidence: float,
        likelihood: Likelihood = PartialLikelihood,
    ) -> Self:
        """The fit to the rows that have a weight, and every value that ``formula`` needs."""
        used = weights > 0
        design = Design.learn(formula, cohort.X[used], strata=True)
        used[used] = complete_cases([design], cohort.X[used])
        X = cohort.X[used]
        y = with_ties_restored(cohort.y[used])
        weights = weights[used]
        if not (n_events := int(likelihood(y, ties, weights).sets.event.sum())):
            raise SurvnetsError("No complete row has an event. Leave out the emptiest columns.")
        x = design.matrix(X)
        strata = design.strata(X)
        clusters = cohort.groups[used]
        if not np.ptp(x, axis=0).any():
            raise SurvnetsError(
                "A regression needs a predictor that varies. Add one to the formula."
            )

        fit = fit_cox(x, y, ties=ties, weights=weights, strata=strata, likelihood=likelihood)
        _warn_of(fit, np.array(design.names), n_events)
        if robust is None:
            robust = len(np.unique(clusters)) < len(clusters)
        centre = x.mean(axis=0)
        return cls(
            design=design,
            fit=fit,
            used=used,
            x=x - centre,
            centre=centre,
            y=y,
            weights=weights,
            strata=strata,
            clusters=clusters if robust else None,
            likelihood=likelihood,
            ties=ties,
            confidence=confidence,
        )

    @property
    def estimated(self) -> Bools:
        """Which coefficients have a finite estimate."""
        return ~(self.fit.redundant | self.fit.unbounded)

    @property
    def coef(self) -> pd.Series:
        """Log hazard ratios: NaN for a redundant column, infinite where no estimate is finite."""
        coef = np.where(self.fit.unbounded, np.copysign(np.inf, self.fit.coef), self.fit.coef)
        return pd.Series(np.where(self.fit.redundant, np.nan, coef), self.design.names)

    @property
    def baseline_levels(self) -> list[str]:
        """Each category with the level that its others are compared to."""
        return [
            f"{variable.column} {variable.levels[0]}"
            for variable in self.design.variables
            if variable.levels and variable.function != "strata"
        ]

    @cached_property
    def covariance(self) -> Floats:
        """The coefficients' covariance, with 0 in the rows and columns that are redundant."""
        covariance = np.nan_to_num(self.fit.covariance)
        if not self.fit.unbounded.any():  # the fitter's is from before its last, tiny step
            block = np.ix_(self.estimated, self.estimated)
            covariance[block] = inverse(self._score_and_information(self.fit.coef)[1][block])
        if self.clusters is None:
            return covariance
        scores = np.zeros_like(self.x)
        for stratum in self._strata.values():
            scores[stratum.rows] = self._scores(stratum)
        return clustered_variance(scores @ covariance, self.clusters)

    def summary(self) -> pd.DataFrame:
        """A row for each coefficient. ``note`` says why one has no hazard ratio."""
        coef = np.where(self.estimated, self.fit.coef, np.nan)
        se = np.sqrt(np.where(self.estimated, self.covariance.diagonal(), np.nan))
        note = np.select(
            [self.fit.redundant, self.fit.unbounded, self.design.is_spline],
            ["redundant", "no finite estimate", "part of a spline"],
            "",
        )
        ratios = ratio_columns(self.ratio_name, coef, se, self.confidence)
        for name in (self.ratio_name, "lower", "upper"):
            ratios[name][self.design.is_spline] = np.nan
        table = {"coef": self.coef.to_numpy(), "se": se, **ratios, "note": note}
        return pd.DataFrame(table, pd.Index(self.design.names, name="term"))

    def term_tests(self) -> pd.DataFrame:
        """A Wald test for each term, which takes all levels of a category together.

        A spline is tested as a whole, and then, as ``nonlinear``, against a straight line.
        """
        kept = np.flatnonzero(~self.fit.redundant)
        terms = positions(np.array(self.design.terms)[kept])
        is_nonlinear, tests = self.design.is_nonlinear[kept], {}
        for term, columns in terms.items():
            tests[term] = self._wald(kept[columns]).row()
            if len(curved := columns[is_nonlinear[columns]]):
                tests[f"{term}, nonlinear"] = self._wald(kept[curved]).row()
        return pd.DataFrame(tests.values(), pd.Index(tests, name="term"))

    def spline_ratios(self, X: Any) -> pd.DataFrame:
        """Each spline's ratio against its column's median, from the 2.5th to the 97.5th percentile.

        One that interacts with a category has a curve for each level, which ``at`` names. Other
        numbers are held at their medians, and other categories at their baselines.

        Args:
            X: The rows whose percentiles and medians are taken, such as those that were fitted.
        """
        X, tables = design_columns(X, [self.design]), []
        for curve, contrast in spline_contrasts(self.design, X[self.design.complete_rows(X)]):
            log_ratio = contrast @ self.fit.coef
            log_ratio[contrast[:, self.fit.unbounded].any(axis=1)] = np.nan
            se = np.sqrt((contrast @ self.covariance * contrast).sum(axis=1).clip(1e-300))
            ratios = ratio_columns(self.ratio_name, log_ratio, se, self.confidence)
            tables.append(curve.assign(**ratios).drop(columns="p_value"))
        if not tables:
            raise SurvnetsError("The formula has no spline. Write one as in rcs(age, 4).")
        return pd.concat(tables, ignore_index=True)

    def _wald(self, columns: Ints) -> ChiSquare:
        if self.fit.unbounded[columns].any():
            return ChiSquare(np.nan, len(columns))
        return ChiSquare.of(self.fit.coef[columns], self.covariance[np.ix_(columns, columns)])

    @cached_property
    def _strata(self) -> dict[int, Stratum]:
        strata = {}
        for code, rows in positions(self.strata).items():
            terms = self.likelihood(self.y[rows], self.ties, self.weights[rows])
            strata[code] = Stratum(rows, self.x[rows], self.y[rows], terms, self.fit.coef)
        return strata

    def _score_and_information(self, coef: Floats) -> tuple[Floats, Floats]:
        parts = [stratum.terms.derivatives(stratum.x, coef) for stratum in self._strata.values()]
        _, scores, informations = zip(*parts, strict=True)
        return np.sum(scores, axis=0), np.sum(informations, axis=0)

    def _scores(self, stratum: Stratum) -> Floats:
        """Each row's influence on the score, as (rows, features)."""
        return stratum.score_residuals()


def positions(keys: Any) -> dict[Any, Ints]:
    """For each distinct key, where it stands among the ``keys``."""
    return pd.Series(keys).groupby(keys, sort=False).indices


def _warn_of(fit: CoxFit, names: Any, n_events: int) -> None:
    if fit.redundant.all():
        raise SurvnetsError(
            f"None of {listing(names)} varies among the rows at risk of an event, within strata. "
            "Add another predictor."
        )
    if fit.redundant.any():
        warn(f"Set aside as constant or as repeating others: {listing(names[fit.redundant], 30)}.")
    if fit.unbounded.any():
        warn(
            f"There is no finite estimate for {listing(names[fit.unbounded], 30)}: the likelihood "
            "rises without end, as when a level has no events or all of the first ones."
        )
    if n_events < 5 * (n_coefs := (~fit.redundant).sum()):
        warn(
            f"With under 5 events a coefficient ({n_events} for {n_coefs}), intervals may mislead."
        )
