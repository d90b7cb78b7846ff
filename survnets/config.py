"""From the sections of a config to the objects that they describe, and back."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import yaml
from sklearn.base import BaseEstimator

from survnets.errors import SurvnetsError, unknown
from survnets.identity import identity_of
from survnets.records import Record
from survnets.settings import Settings
from survnets.shipped import CONFIGS, choices
from survnets.targets import find_target, is_target


def shipped_section(group: str, name: str) -> dict[str, Any]:
    """The section that ``GROUP=NAME`` adds, for a model or an analysis."""
    if name not in choices(group):
        raise unknown(group, name, choices(group))
    return yaml.safe_load((CONFIGS / group / f"{name}.yaml").read_text())[name]


def build(section: Any, shared: Mapping[str, Any], kind: type[Settings]) -> Any:
    """The object of a section, and of any within it, such as a blend's members.

    Each ``_target_`` must name a subclass of ``kind``. It gets those of the ``shared`` settings
    that it takes and that its section does not give.
    """
    if not isinstance(section, dict):
        return section
    if not is_target(section):
        return {key: build(value, shared, kind) for key, value in section.items()}
    cls = find_target(section["_target_"])
    if kind not in getattr(cls, "__mro__", ()):
        raise SurvnetsError(f"_target_ must name a {kind.__name__}; {section['_target_']} is none.")
    offered = not_in_trainer(shared, section.get("trainer"))
    values = {key: value for key, value in offered.items() if key in cls.defaults()}
    for key, value in section.items():
        if key in cls.unbuilt:
            values[key] = merged(values.get(key), value)
        elif key != "_target_":
            values[key] = build(value, shared, kind)
    return cls.build(values)


def not_in_trainer(shared: Mapping[str, Any], trainer: Any) -> dict[str, Any]:
    """The ``shared`` settings less those that a model gives itself, in its own ``trainer``."""
    trainer_keys = trainer if isinstance(trainer, Mapping) else ()
    return {key: value for key, value in shared.items() if key not in trainer_keys}


def merged(shared: Any, given: Any) -> Any:
    """A model's own setting in place of a shared one; of two dicts, the keys of both."""
    are_dicts = isinstance(shared, Mapping) and isinstance(given, Mapping)
    return {**shared, **given} if are_dicts else given


def as_config(value: Any) -> Any:
    """Settings as dicts, lists and scalars, with every default spelt out."""
    match value:
        case Settings():
            target = {"_target_": _import_path(type(value))} if value.needs_target else {}
            return target | as_config(value.get_params(deep=False))
        case Mapping():
            return {key: as_config(item) for key, item in value.items()}
        case list() | tuple():
            return [as_config(item) for item in value]
        case None | bool() | int() | float() | str():
            return value
        case Record():
            return repr(value)
        case BaseEstimator():  # in full, and the same in every process
            text = value.__repr__(N_CHAR_MAX=sys.maxsize)
            return " ".join(re.sub(r" at 0x\w+", "", text).split())
    if callable(value):  # such as a torch module, whose first weights differ in each process
        return f"<{type(value).__name__} {identity_of(value, with_weights=False)[:8]}>"
    return f"<{type(value).__name__}>"  # such as a DataFrame, whose rows belong in no config


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A config with dotted keys, as on the command line."""
    items: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            items |= flatten(value, f"{prefix}{key}.")
        else:
            items[prefix + key] = value
    return items


def _import_path(cls: type) -> str:
    """Through its package if that exports it, since its module may move."""
    package = cls.__module__.rpartition(".")[0]
    is_exported = getattr(sys.modules.get(package), cls.__name__, None) is cls
    return f"{package if is_exported else cls.__module__}.{cls.__name__}"
