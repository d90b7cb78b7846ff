"""A saved model: ``model.json``, and its arrays in ``arrays.safetensors``.

Loading builds only registered classes, from plain values. It unpickles nothing, and imports
nothing outside ``survnets.models`` unasked. An object is stored as its ``class``, or
``users_class``, and its ``fields``; a model also has what it ``learnt``.
"""

import hashlib
import json
import math
import pkgutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from survnets.config import as_config
from survnets.errors import SurvnetsError
from survnets.io.writing import atomic_write, write_text
from survnets.migrations import FORMAT, migrate_model, require_readable
from survnets.records import OURS, Record, users_class
from survnets.settings import Settings, as_list
from survnets.targets import import_all

_DESCRIPTION = "model.json"
_ARRAYS = "arrays.safetensors"


def save_model(model: Settings, path: Path) -> None:
    """Write a model to ``path``, which must be new or an empty folder."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SurvnetsError(f"{path} already exists. Save to a new folder, or remove it first.")
    arrays: dict[str, np.ndarray] = {}
    description = _describe(model, arrays)
    content = safetensors.numpy.save(arrays)
    header = {"format": FORMAT, "survnets": version("survnets")}
    checksum = _checksum(description, content)
    with atomic_write(path) as draft:
        saved = header | {"sha256": checksum, "model": description}
        write_text(json.dumps(saved, ensure_ascii=False), draft / _DESCRIPTION)
        (draft / _ARRAYS).write_bytes(content)


def load_model(path: str | Path, *, backbone: Any = None, imports: Collection[str] = ()) -> Any:
    """Load the fitted model that ``save`` wrote to the folder ``path``, in any release.

    Args:
        path: The folder.
        backbone: If the model has a backbone of your own, one of the same class and arguments,
            or a dict of them. A copy gets the saved weights, and is refused if it then computes
            something else. For a blend of models with different backbones, give a list of those.
        imports: Modules of yours that may be imported, for the backbones and classes in them.
    """
    imports = as_list(imports)
    import_all(imports)
    description, arrays = read_saved(Path(path))
    with _telling_of_damage(Path(path)):
        return _rebuild(description, arrays, lambda model: model.restore(backbone, imports))


def read_saved(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """A saved model's description in today's format, and its arrays, if both are whole."""
    if not (path / _DESCRIPTION).is_file():
        raise SurvnetsError(
            f"{path} is not a saved model: it has no {_DESCRIPTION}. "
            "A run keeps its models in models/NAME."
        )
    with _telling_of_damage(path):
        saved = json.loads((path / _DESCRIPTION).read_bytes())
        require_readable(saved["format"], path)
        content = (path / _ARRAYS).read_bytes()
        if _checksum(saved["model"], content) != saved["sha256"]:
            raise ValueError("its contents differ from what was saved")
        arrays = safetensors.numpy.load(content)
        return migrate_model(saved["format"], saved["model"], arrays), arrays


@contextmanager
def _telling_of_damage(path: Path) -> Iterator[None]:
    try:
        yield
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


def _describe(value: Any, arrays: dict[str, np.ndarray], may_name: bool = False) -> Any:
    """With ``may_name``, what cannot be saved, such as an optimiser, is stored by a name alone."""
    tried = getattr(value, "tried_values", ()) if isinstance(value, Settings) else ()

    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {
            name: _describe(item, arrays, may_name or name in tried) for name, item in items.items()
        }

    match value:
        case float():
            return float(value) if math.isfinite(value) else {"float": str(value)}
        case None | int() | str():
            return value
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")
            return {"array": key}
        case np.generic():
            return _describe(value.item(), arrays)
        case list():
            return [_describe(item, arrays, may_name) for item in value]
        case tuple():
            return {"tuple": _describe(list(value), arrays, may_name)}
        case dict():
            return {"dict": each(value)}
        case Record() | Settings():
            cls: Any = type(value)
            key = "class" if OURS.get(cls.saved_as) is cls else "users_class"
            if isinstance(value, Record):
                given = {field.name: getattr(value, field.name) for field in fields(cls)}
                return {key: cls.saved_as, "fields": each(given)}
            learnt = {name: item for name, item in vars(value).items() if name.endswith("_")}
            return {
                key: cls.saved_as,
                "fields": each(value.stored_settings()),
                "learnt": each(learnt),
            }
    if may_name:
        return as_config(value)
    raise SurvnetsError(f"A model that holds a {type(value).__name__} cannot be saved.")


def _rebuild(saved: Any, arrays: dict[str, np.ndarray], restore: Callable[[Settings], None]) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _rebuild(item, arrays, restore) for name, item in items.items()}

    match saved:
        case list():
            return [_rebuild(item, arrays, restore) for item in saved]
        case {"array": key}:
            return arrays[key]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_rebuild(items, arrays, restore))
        case {"dict": dict(items)}:
            return each(items)
        case {"fields": dict(given)}:
            rebuilt = _class_of(saved)(**each(given))
            vars(rebuilt).update(each(saved.get("learnt", {})))
            if isinstance(rebuilt, Settings):
                restore(rebuilt)
            return rebuilt
    return saved


def _class_of(saved: dict[str, Any]) -> type:
    """Classes register on import. A model's module has its name, so most need no torch."""
    is_ours = "class" in saved
    name = saved["class" if is_ours else "users_class"]
    find = OURS.get if is_ours else users_class
    if found := find(name):
        return found
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for module in sorted(modules, key=lambda module: module != name):
        import_module(f"survnets.models.{module}")
        if found := find(name):
            return found
    raise SurvnetsError(
        f"The saved model needs the class {name}, which survnets does not have. "
        "Import the module that defines it, or name it as in 'imports=[mymodels]'."
    )
