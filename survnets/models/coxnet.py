"""Cox's model under an elastic net that tunes itself."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PositiveFloat

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.data.selection import chosen_columns
from survnets.errors import SurvnetsError, unknown
from survnets.models.fits import Siblings, out_of_fold
from survnets.models.linear_hazards import LinearHazards
from survnets.models.reduced import wide_matrix
from survnets.outcome import Floats, causes_of, one_cause
from survnets.settings import Fraction, Names, Seed, as_list
from survnets.stats.elastic_net import PRECISE, ROUGH, Penalty, Tuned, fit_net, tune

Ratios = Annotated[Sequence[Fraction], BeforeValidator(as_list), Field(min_length=1)]

_RIDGE_APART = 3.0
_TRACE_OF_RIDGE = 1e-6  # keeps an unpenalised column that repeats another finite


class CoxNet(LinearHazards, saved_as="coxnet"):
    """An elastic net, whose penalty is chosen by five inner folds of the training rows.

    With competing risks, each cause's hazard has a net of its own.

    Args:
        alpha: A fixed penalty in place of the tuned one, on the scale of glmnet.
        l1_ratio: The lasso's share of the penalty, or several to choose from.
        unpenalised: Columns that the penalty spares, by name or pattern. By default, those that
            stand apart from the bulk of a wide table have only a light ridge; ``[]`` spares none.
        ties: The rule for tied times.
        random_state: The seed of the inner folds.
        encoder, columns: How gaps are filled, and the columns to use.

    Attributes:
        coef_: The log hazard ratios, of which many may be 0.
        alphas_, l1_ratios_: The penalty of each cause's fit.
    """

    alpha: PositiveFloat | None = None
    l1_ratio: Ratios = (0.05, 0.9)
    unpenalised: Names | None = None
    random_state: Seed | None = 0

    def require_ready(self, X: pd.DataFrame) -> None:
        self._spared_columns(X[self.usable_columns(X)])

    def _fit(self, cohort: Cohort) -> None:
        if self.alpha is None or len(self.l1_ratio) > 1:
            self._fit_held_out(cohort, Siblings([self]))
        else:
            x, (penalty,) = self._problem(cohort)
            self._fit_all_rows(x, cohort, [(penalty, self.alpha)] * self.n_causes_)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        (x, penalties) = self._problem(cohort)
        held_out = self._inner_folds(cohort)
        best: list[Tuned] = []
        for cause in causes_of(cohort.y):
            y = one_cause(cohort.y, cause)
            tried = [tune(x, y, held_out, penalty, self.ties, self.alpha) for penalty in penalties]
            best.append(max(tried, key=lambda tuned: tuned.score))
        curves = []
        for fold, rows in enumerate(~held_out):
            log_risks = np.array([tuned.log_risks[fold] for tuned in best])
            self._learn_baselines(log_risks[:, rows], cohort.y[rows], cohort.has_coarse_times)
            curves.append(self._risk_curves(log_risks))
        self._fit_all_rows(x, cohort, [(tuned.penalty, tuned.alpha) for tuned in best])
        return out_of_fold(curves, held_out)

    def _problem(self, cohort: Cohort) -> tuple[Floats, list[Penalty]]:
        self.encoding_, wide = wide_matrix(cohort, self.encoder)
        self._require_features(self.encoding_)
        exempt = ~wide.is_bulk & wide.is_bulk.any()
        ridge = _RIDGE_APART
        if self.unpenalised is not None:
            design = self.encoding_.design
            named = self._spared_columns(cohort.X)
            exempt = np.array([design.variables[at].column in named for [(at, _)] in design.parts])
            ridge = _TRACE_OF_RIDGE
        return np.asfortranarray(wide.x), [Penalty(ratio, exempt, ridge) for ratio in self.l1_ratio]

    def _spared_columns(self, X: pd.DataFrame) -> set[str]:
        spared = set(chosen_columns((), X))  # the landmark, if there is one
        for name in self.unpenalised or ():
            try:
                spared.update(chosen_columns([name], X))
            except SurvnetsError:
                raise unknown("feature for unpenalised called", name, X.columns) from None
        return spared

    def _fit_all_rows(self, x: Floats, cohort: Cohort, chosen: list[tuple[Penalty, float]]) -> None:
        tolerance = ROUGH if self.alpha is None else PRECISE
        outcomes = [one_cause(cohort.y, cause) for cause in causes_of(cohort.y)]
        self.weights_ = np.array(
            [
                fit_net(x, y, penalty, alpha, self.ties, tolerance)
                for y, (penalty, alpha) in zip(outcomes, chosen, strict=True)
            ]
        )
        self.alphas_ = [alpha for _, alpha in chosen]
        self.l1_ratios_ = [penalty.l1_ratio for penalty, _ in chosen]
        self._learn_baselines(self.weights_ @ x.T, cohort.y, cohort.has_coarse_times)
