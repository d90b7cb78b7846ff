"""What is said of a run's size before it starts: each search's space, and the number of fits."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from survnets.config import as_config
from survnets.errors import counted, listing
from survnets.models.base import Model
from survnets.models.search import Search
from survnets.models.space import Range
from survnets.study.searches import space_of
from survnets.study.units import Unit

_MOST_VALUES = 12


def workload_facts(units: Sequence[Unit], added: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A fact for each search, and one on the fits.

    Args:
        units: All the run's units of work.
        added: For each model, the settings that the shipped space adds to one of the user's.
    """
    models = {unit.name: unit.model for unit in units}
    searches = {name: model for name, model in models.items() if isinstance(model, Search)}
    facts = {}
    for name, search in searches.items():
        text = f"{counted(_count_settings(search), 'setting')} of {_describe_space(search)}"
        if added.get(name):
            text += (
                f". The shipped space adds {listing(added[name])}; search.shipped_space=false "
                "searches only yours"
            )
        facts[f"Search {name}"] = text
    return facts | {"Fits": _describe_fits(units, searches)}


def _describe_fits(units: Sequence[Unit], searches: Mapping[str, Search]) -> str:
    n_final = sum(unit.split is None for unit in units)
    text = f"{len(units):,}: {len(units) - n_final:,} on folds and {n_final:,} on all rows"
    if searches:
        sizes = {name: _count_settings(search) for name, search in searches.items()}
        trials = [sizes[unit.name] for unit in units if unit.name in sizes]
        text += f"; {len(trials):,} of them search, with {counted(sum(trials), 'trial')} in all"
    return text


def _count_settings(search: Search) -> int:
    """Only Optuna proposes more settings after its first ones."""
    if search.strategy == "optuna" and space_of(search):
        return search.n_trials
    return len(search.first_settings())


def _describe_space(search: Search) -> str:
    settings, axes = search.first_settings(), []
    for name, values in space_of(search).items():
        if isinstance(values, Range) and search.strategy != "grid":
            scale = " on a log scale" if values.log else ""
            axes.append(f"{name} from {values.low:g} to {values.high:g}{scale}")
            continue
        if isinstance(values, Range):
            values = list(dict.fromkeys(setting[name] for setting in settings))
        axes.append(f"{name} [{listing(map(_as_typed, values), _MOST_VALUES)}]")
    return " x ".join(axes) or "the defaults"


def _as_typed(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str | Model):
        return str(value)
    return json.dumps(as_config(value), separators=(",", ":"), ensure_ascii=False)
