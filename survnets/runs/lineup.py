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
from survnets.settings import as_list
from survnets.study.plan import named_models
from survnets.targets import is_target


@dataclass(frozen=True)
class Lineup:
    """The ``models`` as they are compared, and the names of those that the search has wrapped."""

    models: dict[str, Model]
    searched: list[str]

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
            search: The options of ``Search``, with a ``space`` for each model by name.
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
        return cls(
            {name: model.among(models, shared) for name, model in models.items()}, list(searches)
        )

    def without(self, names: Sequence[str]) -> Self:
        models = {name: model for name, model in self.models.items() if name not in names}
        return type(self)(models, [name for name in self.searched if name in models])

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


def _searches(
    models: Mapping[str, Model], entries: Mapping[str, Any], options: dict[str, Any]
) -> dict[str, Model]:
    """A setting that a model is given is not searched.

    The ``space`` amends the shipped one, and None takes a setting, or a whole model, out.
    """
    spaces = options.pop("space", {})
    if not isinstance(spaces, dict) or not all(isinstance(v, dict | None) for v in spaces.values()):
        raise SurvnetsError("A space names a model and a setting: 'search.space.cox.alpha=[1,10]'.")
    searches: dict[str, Model] = {}
    for name, model in models.items():
        if (changes := spaces.get(name, {})) is None:
            continue
        if changes and model.parts:
            raise SurvnetsError("A blend learns its own weights. Search its members instead.")
        search = Search.build({"model": model, **options})
        given = entries[name] if is_target(entries[name]) else {}
        space = {key: values for key, values in search.shipped_space().items() if key not in given}
        space |= {key: as_list(values) for key, values in changes.items()}
        search.space = {key: values for key, values in space.items() if values is not None}
        if search.space:
            searches[name] = search.check()
    if not searches:
        raise SurvnetsError(
            "No model of this run has anything to search. To tune a blend's members, compare them "
            "beside it, as in 'model=[odds,rsf,hazard_net,blend]'."
        )
    return searches
