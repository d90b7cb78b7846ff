"""Which objective serves a head."""

from collections.abc import Mapping

from torch import Tensor

from survnets.distributions.generalized import Gamma
from survnets.nn.heads.base import Head
from survnets.nn.heads.coarse import CoarseHead
from survnets.nn.heads.cox import CoxHead
from survnets.nn.heads.deephit import DeepHitHead
from survnets.nn.heads.hazard import HazardHead
from survnets.nn.heads.parametric import ParametricHead
from survnets.nn.stack.objectives.base import Objective
from survnets.nn.stack.objectives.cox import CoxObjective
from survnets.nn.stack.objectives.deephit import (
    MOST_CELLS,
    CompiledDeepHitObjective,
    DeepHitObjective,
)
from survnets.nn.stack.objectives.gamma import LARGEST_LOG_SHAPE, GammaObjective
from survnets.nn.stack.objectives.hazard import HazardObjective


def objective_of(head: Head, n_targets: int, settings: Mapping[str, Tensor]) -> Objective:
    """A closed form where there is one, and else autograd.

    Classes must match exactly, since a subclass may have changed the loss.
    """
    is_right_censored = n_targets == 2  # Cox's and a family's head add targets for anything more
    if type(head) is CoarseHead:
        return objective_of(head.inner, n_targets, settings)
    if type(head) is CoxHead and is_right_censored:
        return CoxObjective(head, settings)
    if type(head) is DeepHitHead and head.start_mass.size <= MOST_CELLS:
        is_cpu = settings["alpha"].is_cpu
        return (CompiledDeepHitObjective if is_cpu else DeepHitObjective)(head, settings)
    if type(head) is HazardHead:
        return HazardObjective(head, settings)
    if type(head) is ParametricHead and is_right_censored and _is_moderate_gamma(head):
        return GammaObjective(head, settings)
    return Objective(head, settings)


def _is_moderate_gamma(head: ParametricHead) -> bool:
    return type(head.distribution) is Gamma and head.centre[1] <= LARGEST_LOG_SHAPE
