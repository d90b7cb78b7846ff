"""Numeric features in forms that a network bends easily and that outliers do not upset."""

from typing import Literal, Self

import numpy as np

from survnets.outcome import Floats
from survnets.records import Record

_CLIP = 3.0
_N_RANK_KNOTS = 33
_AUTO_PIECES, _EVENTS_A_RANKED_FEATURE = 4, 25


class Embedding(Record, saved_as="embedding"):
    """Smoothly clipped features and, for those in ``ranked``, their rank and pieces of it.

    A rank is interpolated between the training quantiles ``knots``, which lie at the shares
    ``ranks``. Each of ``n_pieces`` ramps rises over one equal part of the ranks.
    """

    ranked: list[int]
    knots: list[Floats]
    ranks: list[Floats]
    n_pieces: int

    @classmethod
    def of(cls, x: Floats, n_pieces: int | Literal["auto"], n_events: int) -> Self:
        """With 0 pieces, features are only clipped. That is "auto" where events are scarce."""
        if n_pieces == "auto":
            full = cls.of(x, _AUTO_PIECES, n_events)
            is_scarce = n_events < _EVENTS_A_RANKED_FEATURE * len(full.ranked)
            return cls([], [], [], 0) if is_scarce else full
        ranked, knots, ranks = [], [], []
        for index, values in enumerate(x.T if n_pieces else ()):
            values = np.sort(values)
            shares = np.linspace(0, 1, _N_RANK_KNOTS)
            cuts = np.unique(np.quantile(values, shares, method="nearest"))
            if len(cuts) > 2:
                n_below = np.searchsorted(values, cuts, "left")
                n_up_to = np.searchsorted(values, cuts, "right")
                ranked.append(index)
                knots.append(cuts)
                ranks.append((n_below + n_up_to) / (2 * len(values)))
        return cls(ranked, knots, ranks, n_pieces)

    def __call__(self, x: Floats) -> Floats:
        """The network's inputs (rows, inputs), each centred near 0."""
        n_ramps = self.n_pieces if self.n_pieces > 1 else 0
        inputs = np.empty((len(x), x.shape[1] + len(self.ranked) * (1 + n_ramps)), np.float32)
        inputs[:, : x.shape[1]] = x / np.hypot(1, x / _CLIP)
        start = x.shape[1]
        for index, knots, ranks in zip(self.ranked, self.knots, self.ranks, strict=True):
            rank = np.interp(x[:, index], knots, ranks)[:, None]
            ramps = np.clip(rank * n_ramps - np.arange(n_ramps), 0, 1)
            ramps -= 1 - (np.arange(n_ramps) + 0.5) / max(n_ramps, 1)
            inputs[:, start : start + 1 + n_ramps] = np.hstack([(rank - 0.5) * 12**0.5, ramps])
            start += 1 + n_ramps
        return inputs
