"""Objects that a config names by ``_target_``, as Hydra's do, and which of them may be trusted."""

import sys
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from pydoc import ErrorDuringImport, locate
from typing import Any

from survnets.errors import SurvnetsError, listing

# Parts of survnets and its libraries that a stored file may name without the user's leave.
_TRUSTED = (
    "survnets.models.",
    "survnets.nn.",
    "torch.nn.modules.",
    "torch.optim.",
    "pytorch_lightning.callbacks.",
)
# Where those are named from. Any other name is judged without importing it.
_LOOKED_UP = ("survnets.", "torch.nn.", "torch.optim.", "pytorch_lightning.callbacks.")


def is_target(section: Any) -> bool:
    """Whether a section names the class that it builds."""
    return isinstance(section, Mapping) and "_target_" in section


def find_target(name: str) -> Any:
    """Import what a ``_target_`` names. A module of the working folder is found too."""
    _search_working_folder()
    try:
        found = locate(str(name))
    except ErrorDuringImport as error:
        raise SurvnetsError(f"_target_ {name} cannot be imported: {error}") from None
    if not callable(found):
        raise SurvnetsError(
            f"_target_ {name} names no class or function. Write it as module.Class, where the "
            "module is installed or lies in the working folder."
        )
    return found


def instantiate(value: Any, *, as_partial: bool = False) -> Any:
    """Build each section with a ``_target_`` in ``value``; ``_args_`` and ``_partial_`` work."""
    if isinstance(value, list | tuple):
        return [instantiate(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if not is_target(value):
        return {key: instantiate(item, as_partial=as_partial) for key, item in value.items()}
    options = {key: instantiate(item) for key, item in value.items()}
    name, is_partial = options.pop("_target_"), options.pop("_partial_", as_partial)
    make = partial(find_target(name), *options.pop("_args_", ()), **options)
    try:
        return make if is_partial else make()
    except TypeError as error:
        arguments = f"of {listing(options)}" if options else "without arguments"
        remedy = "Give its arguments as keys beside _target_."
        if not isinstance(make.func, type):
            remedy = (
                "If you mean the function itself, and not what it returns, add _partial_=true "
                "beside _target_."
            )
        raise SurvnetsError(f"{name} cannot be made {arguments}: {error}. {remedy}") from None


def import_all(modules: Collection[str]) -> None:
    """Import the modules that the user has named."""
    _search_working_folder()
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise SurvnetsError(f"Cannot import {module}, which imports names: {error}") from None


def untrusted_modules(value: Any, imports: Collection[str]) -> list[str]:
    """The modules that a stored ``value`` names, beyond ours and the user's ``imports``.

    A name may reach through one module to another's function, so what it finds is judged too.
    """
    allowed = tuple(f"{module}." for module in imports)
    untrusted = []
    for name in _targets_within(value):
        if name.startswith((*allowed, *_LOOKED_UP)):
            found = find_target(name)
            home = f"{getattr(found, '__module__', name)}."
            if home.startswith(allowed) or (home.startswith(_TRUSTED) and isinstance(found, type)):
                continue
            name = f"{home}{name.rpartition('.')[2]}"
        untrusted.append(name.rpartition(".")[0])
    return list(dict.fromkeys(untrusted))


def _targets_within(value: Any) -> Iterator[str]:
    if is_target(value):
        yield str(value["_target_"])
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _targets_within(item)


def _search_working_folder() -> None:
    # Last, so that a stray file there cannot take the place of an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
