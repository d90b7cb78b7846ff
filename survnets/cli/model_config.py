"""From the ``model`` and ``search`` sections of a config to estimators."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from survnets.cli.config import build_section
from survnets.cli.help import CONFIGS, choices
from survnets.errors import SurvnetsError, unknown
from survnets.models.base import Model
from survnets.models.blend import Blend
from survnets.models.cox import CoxPH
from survnets.models.search import Search
from survnets.settings import as_list


def build_models(
    sections: Mapping[str, Any], shared: Mapping[str, Any], typed_keys: Collection[str]
) -> dict[str, Model]:
    """A blend gets its default members here. One that names its members is left to with_members."""
    unnamed = {name: own | {"members": None} for name, own in sections.items() if _named(own)}
    models = build_section({**sections, **unnamed}, shared, Model)
    if not models:
        raise SurvnetsError("Choose at least one model, as in model=cox.")
    for model in models.values():
        if isinstance(model, Blend) and model.members is None:
            own = {**shared, "random_state": model.random_state}
            model.members = {name: part.with_shared(own) for name, part in model.parts.items()}
    for key in typed_keys:
        if key.startswith(("model.", "search.space.")):
            name = key.removeprefix("search.").split(".")[1]
            if name not in models:
                raise SurvnetsError(
                    f"{key} is for no model of this run. {unknown('chosen model', name, models)} "
                    "A model's keys carry its name, as in model.deephit.alpha=0.3."
                )
    return models


def _named(section: Any) -> list[str]:
    members = as_list(section.get("members")) if isinstance(section, dict) else None
    return members if isinstance(members, list) else []


def with_members(
    models: Mapping[str, Model], sections: Mapping[str, Any], shared: Mapping[str, Any]
) -> dict[str, Model]:
    """A blend's members are the run's own models of the same names, where it has them."""

    def named(name: str) -> Model:
        if name in models and not isinstance(models[name], Blend):
            return models[name]
        if name not in (known := [own for own in choices("model") if own != "blend"]):
            raise unknown("model to blend called", name, known)
        config = yaml.safe_load((CONFIGS / "model" / f"{name}.yaml").read_text())
        return build_models(config, shared, ())[name]

    def in_place_of(name: str, default: Model) -> Model:
        own = models.get(name, default)
        return default if isinstance(own, CoxPH) and own.alpha == 0 else own

    for name, blend in models.items():
        if isinstance(blend, Blend) and (names := _named(sections[name])):
            blend.members = {own: named(own) for own in names}
        elif isinstance(blend, Blend) and sections[name].get("members") is None:
            blend.members = {own: in_place_of(own, part) for own, part in blend.parts.items()}
    return dict(models)


def with_searches(
    models: Mapping[str, Model], sections: Mapping[str, Any], search: Mapping[str, Any]
) -> dict[str, Model]:
    """Wrap each model that has anything to search.

    A setting that a model's section gives is not searched. The search's ``space`` amends the
    shipped one, and null takes a setting, or a whole model, out.
    """
    options = dict(search)
    spaces = options.pop("space", {})
    if not isinstance(spaces, dict) or not all(
        isinstance(own, dict | None) for own in spaces.values()
    ):
        raise SurvnetsError("A space names a model and a setting: 'search.space.cox.alpha=[1,10]'.")
    wrapped = dict(models)
    for name, model in models.items():
        if (changes := spaces.get(name, {})) is None:
            continue
        if isinstance(model, Blend) and changes:
            raise SurvnetsError("A blend learns its own weights. Search its members instead.")
        own = Search.build({"model": model, **options})
        space = {key: own for key, own in own.shipped_space().items() if key not in sections[name]}
        space |= {key: as_list(values) for key, values in changes.items()}
        own.space = {key: values for key, values in space.items() if values is not None}
        if own.space:
            wrapped[name] = own.check()
    if wrapped == models:
        raise SurvnetsError(
            "No model of this run has anything to search. To tune a blend's members, compare them "
            "beside it, as in 'model=[cox,rsf,hazard_net,blend]'."
        )
    return wrapped
