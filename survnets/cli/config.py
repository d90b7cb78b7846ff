"""From the sections of a config to the objects that they describe, and back."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from hydra.utils import get_class
from pydantic import PositiveInt

import survnets.models
from survnets.cli.help import CONFIGS, choices
from survnets.errors import SurvnetsError, unknown
from survnets.files import write_text
from survnets.models.base import Model
from survnets.models.blend import Blend
from survnets.models.search import Search
from survnets.settings import Settings, as_list

CONFIG_FILE = "config.yaml"


class Trainer(Settings):
    """The ``trainer`` section: settings for every network that does not give its own."""

    accelerator: Literal["auto", "cpu", "gpu"] | None = None
    max_epochs: PositiveInt | None = None
    patience: PositiveInt | None = None
    batch_size: PositiveInt | None = None


def build_section(
    sections: Mapping[str, Any], shared: Mapping[str, Any], kind: Any
) -> dict[str, Any]:
    """Build each entry that has a ``_target_``, with the ``shared`` settings that it takes."""
    return {name: _build(own, shared, kind) for name, own in sections.items() if _is_target(own)}


def _is_target(value: Any) -> bool:
    return isinstance(value, dict) and "_target_" in value


def _build(value: Any, shared: Mapping[str, Any], kind: Any) -> Any:
    """A model may hold others, as a blend does."""
    if not isinstance(value, dict):
        return value
    own = {key: _build(item, shared, kind) for key, item in value.items() if key != "_target_"}
    if not _is_target(value):
        return own
    cls: Any = get_class(value["_target_"])
    if not issubclass(cls, kind):
        raise SurvnetsError(f"_target_ must name a {kind.__name__}; {value['_target_']} is none.")
    return cls.build({key: item for key, item in shared.items() if key in cls.defaults()} | own)


def build_models(
    sections: Mapping[str, Any], shared: Mapping[str, Any], typed_keys: Collection[str]
) -> dict[str, Model]:
    """A blend gets its default members here. One that names its members is left to with_members."""
    unnamed = {name: own | {"members": None} for name, own in sections.items() if _named(own)}
    models = build_section({**sections, **unnamed}, shared, Model)
    for model in models.values():
        if isinstance(model, Blend) and model.members is None:
            model.members = {name: own.with_shared(shared) for name, own in model.parts.items()}
    for key in typed_keys:
        if key.startswith(("model.", "search.space.")):
            name = key.removeprefix("search.").split(".")[1]
            if name not in models:
                raise SurvnetsError(
                    f"{key} is for no model of this run. {unknown('such model as', name, models)} "
                    "A model's keys carry its name, as in model.deephit.alpha=0.3."
                )
    return models


def _named(section: Any) -> list[str]:
    members = section.get("members") if isinstance(section, dict) else None
    return members if isinstance(members, list) else []


def with_members(
    models: Mapping[str, Model], sections: Mapping[str, Any], shared: Mapping[str, Any]
) -> dict[str, Model]:
    """``members=[a,b]`` means the run's models of those names, or else those configs."""

    def member(name: str) -> Model:
        if name in models and not isinstance(models[name], Blend):
            return models[name]
        if name not in (known := [own for own in choices("model") if own != "blend"]):
            raise unknown("model to blend called", name, known)
        config = yaml.safe_load((CONFIGS / "model" / f"{name}.yaml").read_text())
        return build_models(config, shared, ())[name]

    return {
        name: model.with_settings({"members": {own: member(own) for own in names}})
        if (names := _named(sections[name]))
        else model
        for name, model in models.items()
    }


def with_search(
    model: Model, section: Mapping[str, Any], name: str, fixed: Collection[str]
) -> Model:
    """Wrap ``model`` in the search of a config, if it has anything to search.

    The section's ``space`` for this ``name`` amends the shipped one; null takes a setting out.
    """
    options = {key: value for key, value in section.items() if key != "space"}
    search = Search.build({"model": model, **options})
    space: dict[str, Any] = {
        key: values for key, values in search.shipped_space().items() if key not in fixed
    }
    for key, values in section.get("space", {}).get(name, {}).items():
        space[key] = as_list(values)
    search.space = {key: values for key, values in space.items() if values is not None}
    return search.check() if search.space else model


def plain(value: Any) -> Any:
    """With every default spelt out, as dicts, lists and scalars."""
    match value:
        case Model():
            cls = type(value)
            is_public = cls.__name__ in survnets.models.__all__
            target = f"{'survnets.models' if is_public else cls.__module__}.{cls.__name__}"
            return {"_target_": target, **plain(value.get_params(deep=False))}
        case Settings():
            return plain(value.get_params(deep=False))
        case Mapping():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return value


def flat(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """With dotted keys, as on the command line."""
    items: dict[str, Any] = {}
    for key, value in config.items():
        items |= (
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return items


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    write_text(text, folder / CONFIG_FILE)


def read_config(folder: Path) -> dict[str, Any]:
    try:
        return yaml.safe_load((folder / CONFIG_FILE).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise SurvnetsError(f"Cannot read the run's {CONFIG_FILE}: {error}") from None
