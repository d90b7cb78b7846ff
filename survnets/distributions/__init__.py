"""Distributions of times and their classical fits. Each name is imported on first use."""

from typing import TYPE_CHECKING

from survnets.lazy import lazy_exports

if TYPE_CHECKING:
    from survnets.distributions.curves import given as given
    from survnets.distributions.fitting import fit as fit
    from survnets.distributions.results import likelihood_ratio as likelihood_ratio
    from survnets.distributions.wrappers import Cure as Cure
    from survnets.distributions.wrappers import Mixture as Mixture
    from survnets.distributions.wrappers import Shifted as Shifted

__getattr__, __all__ = lazy_exports(
    __name__,
    Cure="wrappers",
    Mixture="wrappers",
    NoMaximumError="fitting",
    Shifted="wrappers",
    describe="descriptive",
    fit="fitting",
    given="curves",
    goodness_of_fit="goodness",
    likelihood_ratio="results",
    named="wrappers",
    rank="ranking",
    threshold_profile="fitting",
)
