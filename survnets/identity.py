"""Telling settings apart by what they hold, and not by how they print or where they lie."""

import logging
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator


def identity_of(value: Any, *, with_weights: bool = True) -> str:
    """A digest that is the same for copies of ``value``, in any process.

    Args:
        value: Any setting. An object counts by its class and its attributes, and a function by its
            code and the values that it encloses.
        with_weights: Whether the numbers in tensors count, or their shapes alone.
    """
    return sha256(repr(_Description(with_weights).of(value)).encode()).hexdigest()


class _Description:
    """Turns a value, and all that it holds, into plain values."""

    def __init__(self, with_weights: bool) -> None:
        self.with_weights = with_weights
        # By id, each object's number. The object is kept too, so that its id is not used again.
        self.met: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> Any:
        match value:
            case None | int() | float() | str() | bytes():
                return value
            case list() | tuple():
                return [self.of(item) for item in value]
            case Mapping():
                return tuple((self.of(key), self.of(item)) for key, item in value.items())
            case set() | frozenset():
                return sorted(identity_of(item, with_weights=self.with_weights) for item in value)
            case os.PathLike():
                return os.fspath(value)
            case ModuleType():
                return value.__name__
            case logging.Logger():  # its attributes lead to every logger of the process
                return value.name
            case type() if _is_importable(value):
                return f"{value.__module__}.{value.__qualname__}"
            case BaseEstimator():
                return self.of([type(value), value.get_params(deep=False)])
            case CodeType():
                return self.of([value.co_code, value.co_names, value.co_consts])
            case MethodType():
                return self.of([value.__func__, value.__self__])
        if id(value) in self.met:
            return f"object {self.met[id(value)][0]}"
        self.met[id(value)] = len(self.met), value
        return self.of(self._contents(value))

    def _contents(self, value: Any) -> Any:
        match value:
            case type():
                return value.__name__, value.__bases__, _class_body(value)
            case FunctionType():
                defaults = value.__defaults__, value.__kwdefaults__
                return value.__module__, value.__code__, defaults, _enclosed(value)
            case partial():
                return value.func, value.args, value.keywords
        # Without torch, there is nothing of torch's to describe.
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.nn.Module):
            return type(value), _printed(value), _module_attributes(value), list(value.parameters())
        if torch and isinstance(value, torch.Tensor):
            return self._tensor(value)
        if hasattr(value, "__array__"):
            return joblib.hash(np.asarray(value))
        return type(value), object.__getstate__(value) or _printed(value)

    def _tensor(self, tensor: Any) -> Any:
        import torch

        if torch.nn.parameter.is_lazy(tensor):
            return "lazy", tensor.requires_grad
        form = tuple(tensor.shape), tensor.requires_grad
        if not self.with_weights:
            return form
        numbers = tensor.detach().cpu().to_dense().flatten().contiguous()
        return form, sha256(numbers.view(torch.uint8).numpy().data).hexdigest()


def _printed(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def _is_importable(cls: type) -> bool:
    """Whether its name says what it is, unlike that of a class in a function or a notebook."""
    found = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None)
    return found is cls and cls.__module__ != "__main__"


def _class_body(cls: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in sorted(vars(cls).items())
        if isinstance(member, FunctionType) or not name.startswith("_")
    }


def _enclosed(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            values.append(cell.cell_contents)
    return values


def _module_attributes(module: Any) -> dict[str, Any]:
    """torch files hooks under numbers that count up in a process, so those are left out."""
    attributes = {}
    for name, value in vars(module).items():
        if name in ("_forward_pre_hooks", "_forward_hooks"):
            attributes[name] = list(value.values())
        elif not (name.startswith("_") and "_hook" in name):
            attributes[name] = value
    return attributes
