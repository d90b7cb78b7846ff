"""A patient's visits up to a landmark as one input, for a network that reads the sequence."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.inputs import Input
from survnets.data.variable import Variable
from survnets.data.visits import Visits
from survnets.io.columns import numbers
from survnets.outcome import Floats, Ints

SEQUENCE = "visit_history"  # the name of the input column


@dataclass(frozen=True, repr=False)
class History(Input):
    """The visits so far, oldest first.

    Attributes:
        steps: (visits, width). The first column is the time of the visit.
        landmark: The time from which the row predicts.
    """

    steps: np.ndarray = field(kw_only=True, compare=False)
    landmark: float = field(kw_only=True)

    @classmethod
    def of(cls, steps: np.ndarray, landmark: float) -> Self:
        """The input of a row that predicts from ``landmark``."""
        content = hashlib.blake2b(steps.tobytes() + repr(landmark).encode(), digest_size=16)
        return cls(
            kind="sequence",
            shape=steps.shape[1:],
            source=content.hexdigest(),
            digest=zlib.crc32(content.digest()),
            n_instances=len(steps),
            steps=steps,
            landmark=landmark,
        )

    def read(self) -> np.ndarray:
        """The steps, whose times now count from the landmark, and so are 0 or less."""
        steps = self.steps.copy()
        steps[:, 0] -= self.landmark
        return steps.astype(np.float32)

    def first_visit(self) -> Self:
        """The input as it would be without any later visit."""
        return self.of(self.steps[:1], self.landmark)


def histories(
    X: pd.DataFrame,
    levels: Mapping[str, list[str] | None],
    visits: Visits,
    latest: Ints,
    landmarks: Floats,
) -> list[History]:
    """For each landmark row, the patient's visits up to the ``latest``.

    A step holds the visit's time, and for each column of ``levels`` its latest known value and
    whether it was measured at that visit. A category has a 0 or 1 for each level.
    """
    filled = visits.carried_forward(X[list(levels)])
    parts = [visits.times]
    for name, known in levels.items():
        if known is None:
            parts.append(numbers(filled[name]))
        else:
            codes = Variable(name, levels=known).read(filled, allow_new_levels=True)
            parts += [np.where(codes >= 0, codes == code, np.nan) for code in range(len(known))]
        parts.append(X[name].notna().to_numpy())
    steps = np.column_stack(parts)
    firsts = visits.firsts[visits.patients[latest]]
    rows = zip(firsts, latest, landmarks.tolist(), strict=True)
    return [History.of(steps[first : last + 1], landmark) for first, last, landmark in rows]
