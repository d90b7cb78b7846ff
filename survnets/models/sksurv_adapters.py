"""scikit-survival's models in survnets' comparisons. The settings keep their meaning there."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt
from sksurv import ensemble, linear_model

from survnets.data.cohort import Cohort
from survnets.models.adapter import ProportionalAdapter, fit_peer
from survnets.models.base import Model
from survnets.models.forest import MaxFeatures, RandomSurvivalForest
from survnets.models.sksurv_estimator import SksurvAdapter
from survnets.models.space import Range, Space
from survnets.outcome import Floats
from survnets.settings import Fraction, Jobs, Seed, TreeCount


def _peer_settings(model: Model) -> dict[str, object]:
    return {
        name: getattr(model, name)
        for name in model.defaults()
        if name not in ("encoder", "columns")
    }


class SksurvCoxnet(ProportionalAdapter):
    """scikit-survival's elastic net at the one penalty ``alpha``, for comparison only.

    The settings are those of its ``CoxnetSurvivalAnalysis``.
    """

    alpha: PositiveFloat = 0.01
    l1_ratio: Fraction = 0.5

    search_grid: ClassVar[Space] = {"alpha": Range(0.001, 0.3, log=True, points=6)}
    search_space: ClassVar[Space] = {**search_grid, "l1_ratio": Range(0.05, 1)}

    def _fit_peer(self, x: Floats, cohort: Cohort) -> None:
        peer = linear_model.CoxnetSurvivalAnalysis(alphas=[self.alpha], l1_ratio=self.l1_ratio)
        self.peer_ = fit_peer(peer, x, cohort.y)

    def _log_risk(self, x: Floats) -> Floats:
        return self.peer_.predict(x)


class SksurvBoosting(ProportionalAdapter):
    """scikit-survival's boosted trees on Cox's partial likelihood, for comparison only.

    The settings are those of its ``GradientBoostingSurvivalAnalysis``.
    """

    n_estimators: TreeCount = 100
    learning_rate: PositiveFloat = 0.1
    max_depth: PositiveInt = 3
    min_samples_leaf: PositiveInt = 1
    subsample: Fraction = 1.0
    random_state: Seed | None = 0

    search_grid: ClassVar[Space] = {"learning_rate": [0.03, 0.1], "max_depth": [1, 2, 3]}
    search_space: ClassVar[Space] = {**search_grid, "learning_rate": Range(0.01, 0.3, log=True)}

    def _fit_peer(self, x: Floats, cohort: Cohort) -> None:
        peer = ensemble.GradientBoostingSurvivalAnalysis(**_peer_settings(self))
        self.peer_ = peer.fit(x, cohort.y)

    def _log_risk(self, x: Floats) -> Floats:
        return self.peer_.predict(x)


class SksurvForest(SksurvAdapter):
    """scikit-survival's random survival forest, for comparison only.

    The settings are its own. It stores a value for every node and distinct time, which on a large
    table takes much memory.
    """

    n_estimators: TreeCount = 200
    min_samples_leaf: PositiveInt = 15
    max_features: MaxFeatures = "sqrt"
    n_jobs: Jobs = 1
    random_state: Seed | None = 0

    search_grid: ClassVar[Space] = RandomSurvivalForest.search_grid
    search_space: ClassVar[Space] = RandomSurvivalForest.search_space

    def _peer(self) -> ensemble.RandomSurvivalForest:
        return ensemble.RandomSurvivalForest(**_peer_settings(self))
