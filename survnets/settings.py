"""Objects made of settings: declared once, as annotated fields with defaults."""

import os
import reprlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass, field, fields
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Self,
    cast,
    dataclass_transform,
    get_args,
    get_type_hints,
)

import numpy as np
import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    TypeAdapter,
    ValidationError,
)
from sklearn.base import BaseEstimator

from survnets.errors import SurvnetsError, listing, unknown
from survnets.identity import identity_of
from survnets.records import register

_MOST_TIMES = 1_000
_MOST_TREES = 10_000
_MOST_JOBS = 512
_LONGEST_RANGE = 1_000_000  # that is made a list; a longer one might fill the memory


def as_list(value: Any) -> Any:
    """One value stands for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def _with_lists(value: Any) -> Any:
    """An array, a range, an Index or a Series stands for a list, within a dict too."""
    if isinstance(value, np.ndarray | pd.Index | pd.Series | pd.api.extensions.ExtensionArray):
        return value.tolist()
    if isinstance(value, range) and len(value) <= _LONGEST_RANGE:
        return list(value)
    if type(value) is dict:
        return {key: _with_lists(item) for key, item in value.items()}
    return value


def _as_times(value: Any) -> Any:
    """Refuse too many times before pydantic lists them, which a huge range would not survive."""
    value = as_list(value)
    if isinstance(value, Sized) and len(value) > _MOST_TIMES:
        raise ValueError(f"that is {len(value):,} times, and the limit is {_MOST_TIMES:,}")
    return value


def _not_zero(value: int) -> int:
    if value == 0:
        raise ValueError("it should not be 0")
    return value


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


PathName = Annotated[str, BeforeValidator(_as_text)]
Times = Annotated[Sequence[NonNegativeFloat], BeforeValidator(_as_times)]
Names = Annotated[Sequence[str], BeforeValidator(as_list)]
Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]  # a share above 0
Seed = Annotated[int, Field(ge=0, lt=2**32)]
TreeCount = Annotated[int, Field(ge=1, le=_MOST_TREES)]
# As in joblib, -1 is all cores.
Jobs = Annotated[int, Field(le=_MOST_JOBS), AfterValidator(_not_zero)] | None

# The keys of ``trainer`` that are settings of a network too, and that the stack honours.
TRAINER_SETTINGS = ("accelerator", "max_epochs", "patience", "batch_size")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Settings(BaseEstimator):
    """Subclasses get a keyword constructor from their fields, and scikit-learn's ``clone``.

    The fields are also the keys of the matching config section, whose defaults are these.
    """

    needs_target: ClassVar[bool] = False  # whether a config names the class, as one of several
    unbuilt: ClassVar[tuple[str, ...]] = ()  # settings that keep a section with a _target_ as it is

    def __init_subclass__(cls, saved_as: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        register(dataclass(kw_only=True, eq=False, repr=False)(cls), saved_as)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each setting's name and default."""
        return {setting.name: setting.default for setting in fields(cls)}

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Self:
        """Construct from a user's keys and values, and check both."""
        if not isinstance(values, Mapping):
            raise SurvnetsError(f"{cls.__name__} takes the keys {listing(cls.defaults(), 30)}.")
        for name in values:
            if name not in cls.defaults():
                raise unknown(f"{cls.__name__} setting", name, cls.defaults())
        sections = {
            name: section.build(values[name])
            for name, section in _sections(cast(Any, cls)).items()
            if isinstance(values.get(name), Mapping | bool)
        }
        return cls(**{**values, **sections}).check()

    def implied_settings(self) -> dict[str, Any]:
        """The objects that settings stand for, as an ``encoder`` of None does for Encoder()."""
        return {}

    def get_params(self, deep: bool = True) -> Any:
        """As in scikit-learn. ``deep`` also lists what ``set_params`` reaches beyond that."""
        params = super().get_params(deep=False)
        if not deep:
            return params
        for prefix, part in self._nested().items():
            params.setdefault(prefix, part)
            params |= {f"{prefix}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn, also within a default and within a dict of estimators.

        Example:
            >>> CoxPH().set_params(encoder__numbers="mean")
            >>> Blend().set_params(members__rsf__n_estimators=100, members__odds=CoxPH())
        """
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in params.items():
            name, _, inner_key = key.partition("__")
            if name not in self.defaults():
                raise unknown(f"{type(self).__name__} setting", name, self.defaults())
            if inner_key:
                nested[name][inner_key] = value
            else:
                setattr(self, name, value)
        for name, changes in nested.items():
            holder = self.implied_settings().get(name, getattr(self, name))
            setattr(self, name, _with_params(holder, name, changes))
        return self

    def _nested(self) -> dict[str, BaseEstimator]:
        """The estimators within, by the prefix of their keys."""
        parts: dict[str, Any] = {}
        for name, value in (self.get_params(deep=False) | self.implied_settings()).items():
            if isinstance(value, Mapping):
                parts |= {f"{name}__{key}": item for key, item in value.items()}
            else:
                parts[name] = value
        return {key: part for key, part in parts.items() if isinstance(part, BaseEstimator)}

    def settings_key(self, without: Collection[str] = ()) -> str:
        """The same for two objects just if their class and their other settings are the same."""
        names = [name for name in self.defaults() if name not in without]
        return identity_of([type(self), [getattr(self, name) for name in names]])

    def stored_settings(self) -> dict[str, Any]:
        """The settings as a saved model holds them."""
        return {name: getattr(self, name) for name in self.defaults()}

    def restore(self, backbone: Any, imports: Collection[str]) -> None:
        """After loading, put back what could not be stored, from the arguments of load_model."""

    def check(self) -> Self:
        """Refuse a value that its annotation excludes; make the others plain Python values."""
        for name, validator in _validators(cast(Any, type(self))).items():
            value = _with_lists(getattr(self, name))
            try:
                setattr(self, name, validator.validate_python([value])[0])
            except ValidationError as error:
                reasons = dict.fromkeys(problem["msg"] for problem in error.errors())
                remedy = ", or ".join(reasons).replace("Input should", "it should")
                remedy = remedy.replace("Value error, ", "")
                shown = reprlib.repr(value) if isinstance(value, list | tuple) else repr(value)
                raise SurvnetsError(
                    f"{type(self).__name__} cannot take {name}={shown}: {remedy}."
                ) from None
        return self


def _with_params(holder: Any, name: str, changes: Mapping[str, Any]) -> Any:
    """The value of the setting ``name`` after ``set_params`` within it."""
    if isinstance(holder, BaseEstimator):
        return holder.set_params(**changes)
    if not isinstance(holder, Mapping):
        raise SurvnetsError(f"{name} is {holder!r}, which has no settings. Set {name} as a whole.")
    items = dict(holder)
    for key in sorted(changes, key=len):  # an item is replaced before its settings are set
        item, _, inner_key = key.partition("__")
        if item not in items:
            raise unknown(f"entry in {name} called", item, items)
        if inner_key:
            items[item] = _with_params(items[item], item, {inner_key: changes[key]})
        else:
            items[item] = changes[key]
    return items


@cache
def _sections(cls: Any) -> dict[str, type[Settings]]:
    """The fields that hold Settings of their own."""
    return {
        name: option
        for name, hint in get_type_hints(cls).items()
        for option in (hint, *get_args(hint))
        if name in cls.defaults() and Settings in getattr(option, "__mro__", ())
    }


@cache
def _validators(cls: Any) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    config = ConfigDict(
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        extra="forbid",
    )
    # In a list, since pydantic takes no config for a bare dataclass.
    return {
        name: TypeAdapter(cast(Any, list)[hints[name]], config=config) for name in cls.defaults()
    }
