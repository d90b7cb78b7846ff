"""From the sections of a config to the objects that they describe, and back."""

from collections.abc import Mapping
from pathlib import Path
from pydoc import locate
from typing import Any, Literal

import yaml
from pydantic import PositiveInt

import survnets.models
from survnets.errors import SurvnetsError
from survnets.files import write_text
from survnets.models.base import Model
from survnets.settings import Settings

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
    cls: Any = locate(str(value["_target_"]))
    if kind not in getattr(cls, "__mro__", ()):
        raise SurvnetsError(f"_target_ must name a {kind.__name__}; {value['_target_']} is none.")
    return cls.build({key: item for key, item in shared.items() if key in cls.defaults()} | own)


def plain(value: Any) -> Any:
    """With every default spelt out, as dicts, lists and scalars."""
    match value:
        case Model():
            cls = type(value)
            is_public = cls.__name__ in dir(survnets.models)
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
