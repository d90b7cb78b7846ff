"""The parts of a neural model that are the user's own code, and so are never saved."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

from torch import nn

from survnets.data.inputs import TABLE
from survnets.errors import SurvnetsError, listing, unknown
from survnets.identity import identity_of
from survnets.nn.backbones.probing import Probe
from survnets.records import Record
from survnets.targets import instantiate, is_target, untrusted_modules


class Unsaved(Record, saved_as="unsaved"):
    """What a saved model holds in place of such a part.

    Attributes:
        section: For a backbone, a config section that may build it.
        outline: For a backbone that was given as a module, how it printed.
        identity: For such a backbone, a digest of its class and its attributes.
        probe: For a trained backbone, what it made of made-up rows.
    """

    section: dict[str, Any] | None = None
    outline: str | None = None
    identity: str | None = None
    probe: Probe | None = None


class MissingBackboneError(SurvnetsError):
    """A saved model has a backbone of the user's, who has neither given nor allowed it."""


def by_input(setting: Any, inputs: Collection[str], key: str) -> dict[str, Any]:
    """A ``backbone`` or an ``augment`` by its input column, or under ``TABLE`` if there is none."""
    if setting is None:
        return {}
    if isinstance(setting, Mapping) and not is_target(setting):
        if setting and not inputs:
            raise SurvnetsError(
                f"There is no input column for {key} called {listing(map(repr, setting))}. Declare "
                "it in inputs, and keep it among the model's columns."
            )
        for name in setting:
            if name not in inputs:
                raise unknown(f"input column for {key} called", name, inputs)
        return dict(setting)
    if len(inputs) > 1:
        raise SurvnetsError(
            f"There are several inputs ({listing(inputs)}), so give {key} by name, as in "
            f"{key}={{{next(iter(inputs))!r}: ...}}."
        )
    return {next(iter(inputs), TABLE): setting}


def is_backbone(value: Any) -> bool:
    """Whether a setting is a module, a section that builds one, or a dict of those."""
    if isinstance(value, Mapping) and not is_target(value):
        return all(isinstance(part, nn.Module) or is_target(part) for part in value.values())
    return isinstance(value, nn.Module) or is_target(value)


def leaves_open(optimizer: Any, argument: str) -> bool:
    """Whether an ``optimizer`` setting takes an argument, and gives no value for it."""
    make = instantiate(optimizer, as_partial=True)
    if not callable(make) or (isinstance(make, partial) and argument in make.keywords):
        return False
    parameters = signature(make).parameters
    return argument in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


def stored_backbone(backbone: Any) -> Any:
    """What is saved of a ``backbone`` setting. Its trained weights are saved apart."""
    if isinstance(backbone, nn.Module):
        cls = type(backbone)
        return Unsaved(
            section={"_target_": f"{cls.__module__}.{cls.__qualname__}"},
            outline=repr(backbone),
            identity=identity_of(backbone, with_weights=False),
        )
    if is_target(backbone):
        return Unsaved(dict(backbone))
    return backbone and {name: stored_backbone(part) for name, part in backbone.items()}


def stored_setting(value: Any) -> Any:
    """A setting of training as it is, if it holds plain values alone."""

    def is_plain(part: Any) -> bool:
        if isinstance(part, Mapping):
            return not is_target(part) and all(map(is_plain, part.values()))
        if isinstance(part, list | tuple):
            return all(map(is_plain, part))
        return isinstance(part, bool | int | float | str | None)

    return value if is_plain(value) else Unsaved()


def likely_backbones(stored: Any, offered: Sequence[Any]) -> list[Any]:
    """Of several models' backbones, those that look like the ``stored`` one; the closest first."""
    described = [(stored_backbone(item), item) for item in offered if is_backbone(item)]
    alike = [pair for pair in described if _looks(pair[0]) == _looks(stored)]
    if not alike:
        raise MissingBackboneError(
            "No backbone in the list is the one that this model was given. Make each of the same "
            "class and with the same arguments as in training."
        )
    alike.sort(key=lambda pair: _identities(pair[0]) != _identities(stored))
    return [backbone for _, backbone in alike]


def _looks(stored: Any) -> Any:
    if isinstance(stored, Unsaved):
        return repr(stored.section), stored.outline
    return {name: _looks(part) for name, part in stored.items()}


def _identities(stored: Any) -> Any:
    if isinstance(stored, Unsaved):
        return stored.identity
    return {name: part.identity for name, part in stored.items()}


def restored_backbone(stored: Any, imports: Collection[str]) -> Any:
    """The ``backbone`` setting again, if the user's ``imports`` can build it."""
    if not isinstance(stored, Unsaved):
        return {name: restored_backbone(part, imports) for name, part in stored.items()}
    assert stored.section is not None
    name = stored.section["_target_"]
    problem = f"This model has a backbone of your own, {name}, and loading runs no code unasked."
    by_object = "In Python, pass backbone=... to load_model or Run.open."
    if "<locals>" in name or name.startswith("__main__."):
        raise MissingBackboneError(f"{problem} {by_object}")
    if modules := untrusted_modules(stored.section, imports):
        raise MissingBackboneError(
            f"{problem} If you trust it, add 'imports=[{','.join([*imports, *modules])}]'. "
            f"{by_object}"
        )
    if stored.outline is None:
        return stored.section
    try:
        backbone = instantiate(stored.section)
    except SurvnetsError:
        backbone = None
    if repr(backbone) != stored.outline:
        raise MissingBackboneError(
            f"{problem} It was made with arguments that are not saved. {by_object}"
        )
    return backbone
