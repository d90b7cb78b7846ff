"""The classes that a saved model may hold, and the names under which it holds them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, dataclass_transform

from survnets.errors import SurvnetsError, listing

# survnets' own classes, by their declared names. These names are part of the saved format.
OURS: dict[str, type] = {}
# All others, by name and then by where they are defined. A class that is defined anew, as in a
# notebook, so takes the place of its earlier self.
_THEIRS: dict[str, dict[str, type]] = defaultdict(dict)


def register(cls: Any, saved_as: str | None) -> None:
    """Make a class known to saving and loading, by the name that it declares or else its own."""
    cls.saved_as = saved_as or cls.__name__
    if saved_as is not None and cls.__module__.startswith("survnets."):
        OURS[saved_as] = cls
    else:
        _THEIRS[cls.saved_as][f"{cls.__module__}.{cls.__qualname__}"] = cls


def users_class(name: str) -> type | None:
    """The one class of the user's with this name, if any has been imported."""
    # A class that a user added to the package itself gives way to one outside it.
    places = [place for place in _THEIRS[name] if not place.startswith("survnets.")]
    places = places or list(_THEIRS[name])
    if len(places) > 1:
        raise SurvnetsError(
            f"The saved model needs the class {name}, and several have that name: "
            f"{listing(places)}. Import only the one that it was saved with, or give the others "
            f'names of their own, as in class {name}(..., saved_as="other").'
        )
    return _THEIRS[name][places[0]] if places else None


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """What a model learnt. Every subclass is a frozen dataclass that can be saved.

    A saved model holds it as its fields, under the name that it declares, as in
    ``class Forest(Record, saved_as="trees")``, or else under the name of the class.
    """

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        super().__init_subclass__()
        register(dataclass(frozen=True, eq=False)(cls), saved_as)
