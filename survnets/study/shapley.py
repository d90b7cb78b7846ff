"""Shapley values of a game that is played once against each row of a background."""

from collections.abc import Callable
from math import comb

import numpy as np

from survnets.outcome import Bools, Floats, Ints

# From coalitions (count, players) and each one's background row, to their worth (count, outputs).
Game = Callable[[Bools, Ints], Floats]

MOST_EXACT = 6
_COALITIONS_FOR_A_ROW = 2**MOST_EXACT


def shapley_values(
    game: Game, n_players: int, of_none: Floats, of_all: Floats, random_state: int = 0
) -> Floats:
    """Each player's mean value, as (players, outputs). They sum to ``of_all - of_none.mean(0)``.

    Up to six players, every coalition is played. With more, each background row gets some random
    orders and their reverses, which is still exact unless three or more players interact.

    Args:
        game: The worth of other coalitions than these two.
        n_players: At least one.
        of_none: (background rows, outputs): the worth of the empty coalition.
        of_all: (outputs,): the worth of the whole one, which no background row changes.
        random_state: The seed of the orders.
    """
    if n_players == 1:
        return (of_all - of_none.mean(axis=0))[None]
    if n_players <= MOST_EXACT:
        return _from_all_coalitions(game, n_players, of_none, of_all)
    return _from_orders(game, n_players, of_none, of_all, np.random.default_rng(random_state))


def _from_all_coalitions(game: Game, n_players: int, of_none: Floats, of_all: Floats) -> Floats:
    n_rows, codes = len(of_none), np.arange(2**n_players)
    members = (codes[:, None] >> np.arange(n_players)) % 2 == 1
    rows = np.tile(np.arange(n_rows), len(codes) - 2)
    between = game(members[1:-1].repeat(n_rows, axis=0), rows).reshape(-1, *of_none.shape)
    worth = np.vstack([of_none.mean(axis=0), between.mean(axis=1), of_all])
    weights = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    values = []
    for player in range(n_players):
        without = codes[~members[:, player]]
        gains = worth[without + 2**player] - worth[without]
        values.append(weights[members[without].sum(axis=1)] @ gains)
    return np.array(values)


def _from_orders(
    game: Game, n_players: int, of_none: Floats, of_all: Floats, rng: np.random.Generator
) -> Floats:
    n_pairs = max(_COALITIONS_FOR_A_ROW // (2 * n_players), 1)
    places = rng.random((n_pairs * len(of_none), n_players)).argsort(axis=1)
    places = np.vstack([places, n_players - 1 - places])  # (orders, players)
    rows = np.resize(np.arange(len(of_none)), len(places))
    members = places[:, None, :] < np.arange(1, n_players)[:, None]
    between = game(members.reshape(-1, n_players), rows.repeat(n_players - 1))
    gains = np.diff(
        between.reshape(len(places), n_players - 1, -1),
        axis=1,
        prepend=of_none[rows, None],
        append=np.tile(of_all, (len(places), 1, 1)),
    )
    return np.take_along_axis(gains, places[:, :, None], axis=1).mean(axis=0)
