"""A threshold, a mixture or a cured fraction, around any distribution."""

from survnets.distributions.wrappers.cure import Cure
from survnets.distributions.wrappers.mixture import Mixture
from survnets.distributions.wrappers.names import named
from survnets.distributions.wrappers.shifted import Shifted

__all__ = ["Cure", "Mixture", "Shifted", "named"]
