"""A saved model: ``model.json``, and its arrays in ``arrays.safetensors``.

Loading builds only registered classes, from plain values. It unpickles nothing, and imports
nothing outside ``survnets.models``.
"""

import hashlib
import json
import pkgutil
from dataclasses import fields
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from survnets.errors import SurvnetsError
from survnets.files import whole, write_json
from survnets.records import Record
from survnets.settings import Settings

FORMAT = 1
_DESCRIPTION, _ARRAYS = "model.json", "arrays.safetensors"


def save_model(model: Settings, path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SurvnetsError(f"{path} already exists. Save to a new folder, or remove it first.")
    arrays: dict[str, np.ndarray] = {}
    description = _describe(model, arrays)
    content = safetensors.numpy.save(arrays)
    header = {"format": FORMAT, "survnets": version("survnets")}
    checksum = _checksum(description, content)
    with whole(path) as draft:
        write_json(header | {"sha256": checksum, "model": description}, draft / _DESCRIPTION)
        (draft / _ARRAYS).write_bytes(content)


def load_model(path: str | Path) -> Any:
    """The model that ``save`` wrote to the folder ``path``."""
    path = Path(path)
    if not (path / _DESCRIPTION).is_file():
        raise SurvnetsError(
            f"{path} is not a saved model: it has no {_DESCRIPTION}. "
            "A run keeps its models in models/NAME."
        )
    try:
        saved = json.loads((path / _DESCRIPTION).read_bytes())
        if saved["format"] > FORMAT:
            raise SurvnetsError(
                f"{path} has format {saved['format']}, and this survnets reads up to format "
                f"{FORMAT}. Upgrade survnets."
            )
        content = (path / _ARRAYS).read_bytes()
        if _checksum(saved["model"], content) != saved["sha256"]:
            raise ValueError("its contents differ from what was saved")
        return _rebuild(saved["model"], safetensors.numpy.load(content))
    except SurvnetsError:
        raise
    except (OSError, ValueError, TypeError, LookupError, safetensors.SafetensorError) as error:
        raise SurvnetsError(
            f"The saved model {path} is damaged ({error}). Restore it from a copy, or train again."
        ) from None


def _checksum(description: Any, arrays: bytes) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    digest.update(arrays)
    return digest.hexdigest()


def _describe(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _describe(item, arrays) for name, item in items.items()}

    match value:
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = np.ascontiguousarray(value)
            return {"array": key}
        case np.generic():
            return _describe(value.item(), arrays)
        case float() if not np.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_describe(item, arrays) for item in value]
        case tuple():
            return {"tuple": _describe(list(value), arrays)}
        case dict():
            return {"dict": each(value)}
        case Record():
            own = {part.name: getattr(value, part.name) for part in fields(value)}  # type: ignore[arg-type]
            return {"record": type(value).__name__, "fields": each(own)}
        case Settings():
            learnt = {name: item for name, item in vars(value).items() if name.endswith("_")}
            settings = each(value.get_params(deep=False))
            return {"estimator": type(value).__name__, "settings": settings, "learnt": each(learnt)}
    raise SurvnetsError(f"A model that holds a {type(value).__name__} cannot be saved.")


def _rebuild(saved: Any, arrays: dict[str, np.ndarray]) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _rebuild(item, arrays) for name, item in items.items()}

    match saved:
        case list():
            return [_rebuild(item, arrays) for item in saved]
        case {"array": key}:
            return arrays[key]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_rebuild(items, arrays))
        case {"dict": dict(items)}:
            return each(items)
        case {"record": name, "fields": dict(own)}:
            return _registered(name, Record.by_name)(**each(own))
        case {"estimator": name, "settings": dict(settings), "learnt": dict(learnt)}:
            estimator = _registered(name, Settings.by_name)(**each(settings))
            vars(estimator).update(each(learnt))
            return estimator
    return saved


def _registered(name: str, registry: dict[str, Any]) -> Any:
    """Classes register on import, so import the exported one, or else all of ours."""
    models = import_module("survnets.models")
    getattr(models, name, None)
    for module in pkgutil.iter_modules(models.__path__):
        if name not in registry:
            import_module(f"survnets.models.{module.name}")
    if name not in registry:
        raise SurvnetsError(
            f"The saved model needs the class {name}, which survnets does not have. "
            "Import the module that defines it, and load again."
        )
    return registry[name]
