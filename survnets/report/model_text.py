"""A model's networks and settings in words that may be shared: no dump, folder or address."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from survnets.data.inputs import TABLE, input_forms
from survnets.models.base import Model
from survnets.targets import is_target

_BUILT_IN = {
    "image": "a small convolutional network",
    "array": "a small convolutional network",
    "sequence": "a GRU with attention over the visits",
    "bag": "gated attention over its instances",
}


def describe_backbones(model: Model, X: pd.DataFrame) -> list[str]:
    """Say what each input, or the table, passes through before a network's head."""
    if "backbone" not in model.defaults():
        return []
    from survnets.models.network_parts import by_input  # it loads torch, as the model has

    settings, forms = model.get_params(deep=False), input_forms(X[model.usable_columns(X)])
    if settings["start_from"] is not None:
        return [f"the layers of the saved model {setting_text(settings['start_from'])}"]
    given, described = by_input(settings["backbone"], forms, "backbone"), []
    for name in forms or given:
        if name in given:
            backbone = f"the backbone {_class_name(given[name])}"
        else:
            backbone = _BUILT_IN[forms[name].kind]
        described.append(f"{backbone} for {'the table' if name == TABLE else name}")
    return described


def setting_text(value: Any) -> str:
    """A setting on one line. Code appears by its name, and a path by its last part."""
    match value:
        case str():
            return re.split(r"[/\\]", value.rstrip("/\\"))[-1]
        case bool() | None:
            return {True: "true", False: "false", None: "null"}[value]
        case int() | float():
            return str(value)
        case Mapping() if is_target(value):
            options = {key: item for key, item in value.items() if not key.startswith("_")}
            return _call(_class_name(value), options)
        case Mapping():
            items = (f"{key}: {setting_text(item)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"
        case list() | tuple():
            return f"[{', '.join(map(setting_text, value))}]"
        case partial():
            return _call(setting_text(value.func), value.keywords)
        case BaseEstimator():
            return _call(type(value).__name__, value.get_params(deep=False))
    return getattr(value, "__name__", type(value).__name__)


def _class_name(backbone: Any) -> str:
    if is_target(backbone):
        return str(backbone["_target_"]).rpartition(".")[2]
    return type(backbone).__name__


def _call(name: str, options: Mapping[str, Any]) -> str:
    arguments = ", ".join(f"{key}={setting_text(item)}" for key, item in options.items())
    return f"{name}({arguments})" if options else name
