"""The kinds of a network's sizes. Their limits stop a slip before it exhausts the memory."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

MOST_WEIGHTS = 200_000_000  # of all members together; training holds about six copies

Layers = Annotated[Sequence[Annotated[int, Field(ge=1, le=8192)]], Field(max_length=64)]
Bins = Annotated[int, Field(ge=1, le=2000)]
Count = Annotated[int, Field(ge=1, le=100)]  # of seeds, inner folds, or terms of a polynomial
Pieces = Annotated[int, Field(ge=0, le=256)]
