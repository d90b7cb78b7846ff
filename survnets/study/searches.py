"""Looking into a model that may be wrapped in a search."""

import json

from survnets.models.base import Model
from survnets.models.search import Search
from survnets.models.space import Space


def unsearched(model: Model) -> Model:
    """The model that a search tunes, or else the model itself."""
    return model.model if isinstance(model, Search) else model


def space_of(model: Model) -> Space:
    """The settings that a search tries; none for any other model."""
    if not isinstance(model, Search):
        return {}
    return model.shipped_space() if model.space is None else model.space


def describe_setting(setting: str) -> str:
    """A trial's setting as in ``alpha=0.2, sigma=1``, from its JSON in the table of trials."""
    return ", ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in json.loads(setting).items()
    )
