"""Frozen dataclasses that may be part of a saved model."""

from dataclasses import dataclass
from typing import ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """Subclasses are frozen dataclasses. Their names and fields belong to the saved format."""

    by_name: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Record.by_name[cls.__name__] = dataclass(frozen=True, eq=False)(cls)
