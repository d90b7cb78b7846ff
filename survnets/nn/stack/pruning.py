"""Which settings of a search stop early, because they are behind."""

import numpy as np

from survnets.outcome import Bools, Floats

EPOCHS = (8, 16, 32)  # after which the settings are judged
FEWEST_STEPS = 50  # before which no score tells much, as in a small table's first epochs
MOST_JUDGED = 64  # at a time, so that their stacks fit in memory together
_SIMILAR_RATES = 2.0


def is_behind(losses: Floats, rates: Floats) -> Bools:
    """Mark the settings that half or more of their rivals beat.

    A setting's rivals have a learning rate near its own, since a slow one may still win late. The
    best of any rate is never marked.

    Args:
        losses: Each setting's score so far, of which lower is better.
        rates: Each one's learning rate.
    """
    are_rivals = np.abs(np.log(rates[:, None] / rates)) <= np.log(_SIMILAR_RATES)
    n_better = (are_rivals & (losses < losses[:, None])).sum(axis=1)
    return 2 * n_better >= are_rivals.sum(axis=1)
