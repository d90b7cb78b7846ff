"""The models that a run compares, from its ``model`` and ``search`` keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from survnets.config import as_config, build
from survnets.errors import SurvnetsError, unknown
from survnets.io.spelling import matches
from survnets.models.base import Model
from survnets.models.names import require_folder_names
from survnets.models.search import Search
from survnets.models.space import Space
from survnets.settings import as_list
from survnets.study.plan import named_models
from survnets.targets import is_target


@dataclass(frozen=True)
class Lineup:
    """The models of a run.

    Attributes:
        models: As they are compared.
        searched: The names of those that the search has wrapped. Each has the settings that the
            shipped space added to a space of the user's.
    """

    models: dict[str, Model]
    searched: dict[str, list[str]]

    @classmethod
    def of(
        cls,
        entries: Mapping[str, Any],
        shared: Mapping[str, Any],
        search: Mapping[str, Any],
        causes: Sequence[str],
    ) -> Self:
        """Build the models, wrap those with anything to search, and give blends their members.

        Args:
            entries: Each model, or its section of a config. A section without a ``_target_`` is
                for a model that was not chosen.
            shared: Settings for every model that takes them, and does not give its own.
            search: The options of ``Search``, with a ``space`` for each model by name, and
                ``shipped_space``: whether the models' own spaces are searched too.
            causes: The names of the competing causes, by which a section may give one.
        """
        models = {}
        for name, entry in entries.items():
            if is_target(entry):
                models[name] = build(_with_cause_number(entry, causes), shared, Model)
            elif not isinstance(entry, dict):
                models[name] = named_models({name: entry})[name].with_shared(shared)
        require_folder_names(models)
        if not models:
            raise SurvnetsError("Choose at least one model, as in model=cox.")
        searches = {}
        if search.get("strategy") is not None:
            searches = _searches(
                models, entries, {"random_state": shared["random_state"], **search}
            )
        elif search.keys() - {"strategy"}:
            raise SurvnetsError("Keys of search need search=grid, random or optuna.")
        models |= searches
        spaces = search.get("space", {})
        return cls(
            {name: model.among(models, shared) for name, model in models.items()},
            {name: _added_settings(searches[name], spaces.get(name)) for name in searches},
        )

    def without(self, names: Sequence[str]) -> Self:
        """The same, less the models of these names."""
        models = {name: model for name, model in self.models.items() if name not in names}
        searched = {name: added for name, added in self.searched.items() if name in models}
        return type(self)(models, searched)

    def as_config(self) -> dict[str, Any]:
        """The sections ``model`` and ``search`` that build the same models again."""
        sections, search = as_config(self.models), {"strategy": None}
        spaces = dict.fromkeys(self.models)
        for name in self.searched:
            search = sections[name]
            sections[name], spaces[name] = search.pop("model"), search["space"]
            del search["_target_"]
        return {
            "model": sections,
            "search": search | {"space": spaces} if self.searched else search,
        }


def _with_cause_number(section: dict[str, Any], causes: Sequence[str]) -> dict[str, Any]:
    """A model knows causes by number alone."""
    if not isinstance(name := section.get("cause"), str):
        return section
    if (found := matches([name], causes).get(name)) is None:
        raise unknown("cause in data.causes called", name, causes)
    return section | {"cause": causes.index(found) + 1}


def _added_settings(search: Search, own_space: Mapping[str, Any] | None) -> list[str]:
    return [key for key in search.space or () if key not in own_space] if own_space else []


def _fixed_by_trials(model: Model, own_space: Mapping[str, Any], shipped: Space) -> set[str]:
    """The shipped settings that a value of the user's decides, as an optimiser may its rate."""
    tried = [
        model.with_settings({key: value})
        for key, values in own_space.items()
        if shipped and isinstance(values, list | tuple)
        for value in values
    ]
    fixed = {key for key in shipped if any(trial.is_fixed(key) for trial in tried)}
    return fixed - own_space.keys()


def _searches(
    models: Mapping[str, Model], entries: Mapping[str, Any], options: dict[str, Any]
) -> dict[str, Search]:
    """A setting that a model is given is not searched.

    The ``space`` amends the shipped one, and None takes a setting, or a whole model, out.
    """
    spaces, with_shipped = options.pop("space", {}), options.pop("shipped_space", True)
    if not isinstance(with_shipped, bool):
        raise SurvnetsError(f"search.shipped_space is true or false, not {with_shipped!r}.")
    if not isinstance(spaces, dict) or not all(isinstance(v, dict | None) for v in spaces.values()):
        raise SurvnetsError("A space names a model and a setting: 'search.space.cox.alpha=[1,10]'.")
    searches: dict[str, Search] = {}
    for name, model in models.items():
        if (changes := spaces.get(name, {})) is None:
            continue
        if changes and model.parts:
            raise SurvnetsError("A blend learns its own weights. Search its members instead.")
        search = Search.build({"model": model, **options})
        given = entries[name] if is_target(entries[name]) else {}
        shipped = search.shipped_space() if with_shipped else {}
        taken = {*given, *_fixed_by_trials(model, changes, shipped)}
        space = {key: values for key, values in shipped.items() if key not in taken}
        space |= {key: as_list(values) for key, values in changes.items()}
        search.space = {key: values for key, values in space.items() if values is not None}
        if search.space:
            searches[name] = search.check()
    if not searches and not with_shipped:
        raise SurvnetsError(
            "search.shipped_space=false leaves nothing to search. Give a space of your own, as in "
            "'search.space.cox.alpha=[1,10]'."
        )
    if not searches:
        raise SurvnetsError(
            "No model of this run has anything to search. To tune a blend's members, compare them "
            "beside it, as in 'model=[odds,rsf,hazard_net,blend]'."
        )
    return searches
