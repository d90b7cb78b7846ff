"""States, and the transitions that a Markov model allows between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import shortest_path

from survnets.errors import SurvnetsError
from survnets.io.spelling import in_order
from survnets.outcome import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """Transition k leads from the state at ``sources[k]`` to that at ``targets[k]``."""

    states: list[str]
    sources: Ints
    targets: Ints

    @staticmethod
    def of(transitions: str | Sequence[str], order: Sequence[str] = ()) -> "Graph":
        """From ``"well <-> ill, well -> dead, ill -> dead"``, or a list of such parts.

        ``order`` is as in ``of_pairs``.
        """
        parts = transitions.strip("[]").split(",") if isinstance(transitions, str) else transitions
        pairs = []
        for part in parts:
            words = [word.strip(" '\"") for word in re.split("(<->|->)", part)]
            if len(words) < 3 or not all(words) or len(set(words[::2])) < len(words[::2]):
                raise SurvnetsError(
                    f"Cannot read the transition '{part}'. Write it as in: well -> ill, or for "
                    "both ways: well <-> ill."
                )
            for source, arrow, target in zip(words[::2], words[1::2], words[2::2], strict=False):
                pairs.append((source, target))
                if arrow == "<->":
                    pairs.append((target, source))
        return Graph.of_pairs(pairs, order)

    @staticmethod
    def of_pairs(pairs: Sequence[tuple[str, str]], order: Sequence[str] = ()) -> "Graph":
        """The graph of these (source, target) pairs, with its states in the given ``order``.

        Without one, numbered states are sorted, and named ones are as met, with the absorbing last.
        """
        if not pairs:
            raise SurvnetsError("There is no transition between states, so nothing to fit.")
        states = list(dict.fromkeys([*(pair[0] for pair in pairs), *(pair[1] for pair in pairs)]))
        if order:
            declared = [state for state in order if state in states]
            states = declared + [state for state in states if state not in order]
        elif all(map(str.isdigit, states)):
            states = in_order(states)
        edges = np.unique([[states.index(state) for state in pair] for pair in pairs], axis=0)
        return Graph(states, edges[:, 0], edges[:, 1])

    @property
    def names(self) -> list[str]:
        """Each transition, as in ``well -> ill``."""
        pairs = zip(self.sources, self.targets, strict=True)
        return [f"{self.states[source]} -> {self.states[target]}" for source, target in pairs]

    @property
    def is_absorbing(self) -> Bools:
        """For each state, whether no transition leaves it."""
        return np.bincount(self.sources, minlength=len(self.states)) == 0

    @property
    def distances(self) -> Floats:
        """The fewest transitions from each state to each; infinite without a way."""
        return shortest_path(np.maximum(self.generator(np.ones(len(self.sources))), 0))

    def generator(self, rates: Floats) -> Floats:
        """The matrix Q, whose rows sum to 0, for each set of ``rates`` (..., transitions)."""
        n_states = len(self.states)
        matrix = np.zeros((*rates.shape[:-1], n_states, n_states))
        matrix[..., self.sources, self.targets] = rates
        return matrix - matrix.sum(axis=-1, keepdims=True) * np.eye(n_states)
