"""Cost-complexity pruning by deviance, and its cross-validation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survnets.outcome import Floats, Ints
from survnets.trees.deviance import deviances
from survnets.trees.single import Grower, Node


def pruned(node: Node, penalty: float) -> Node:
    """The smallest subtree that minimises its leaves' deviance plus ``penalty`` for each split."""
    branch = replace(node, children=tuple(pruned(child, penalty) for child in node.children))
    if branch.children and _gain_per_split(branch) > penalty * (1 + 1e-12):
        return branch
    return replace(node, split=None, children=())


def _leaves(node: Node) -> list[Node]:
    return [leaf for leaf in node.walk() if not leaf.children]


def _gain_per_split(node: Node) -> float:
    leaves = _leaves(node)
    return (node.deviance - sum(leaf.deviance for leaf in leaves)) / (len(leaves) - 1)


def pruning_path(root: Node, least_penalty: float) -> list[tuple[float, Node]]:
    """From the root alone to the largest tree, each with the least penalty that selects it."""
    path = [(least_penalty, tree := pruned(root, least_penalty))]
    while tree.children:
        weakest = min(_gain_per_split(node) for node in tree.walk() if node.children)
        path.append((weakest, tree := pruned(tree, weakest)))
    return path[::-1]


def path_table(path: list[tuple[float, Node]]) -> pd.DataFrame:
    """Penalties and deviances are shares of the root's deviance, as in rpart's table."""
    root_deviance = path[0][1].deviance or 1.0
    return pd.DataFrame(
        {
            "leaves": len(_leaves(tree)),
            "complexity": penalty / root_deviance,
            "deviance": sum(leaf.deviance for leaf in _leaves(tree)) / root_deviance,
        }
        for penalty, tree in path
    )


def held_out_deviances(grower: Grower, penalties: Floats, folds: Ints) -> Floats:
    """For each penalty, each row's deviance in the tree that was grown without its fold.

    ``penalties`` are those of a path, and each tree is tried in the middle of its range.
    """
    middles = np.append(np.inf, np.sqrt(penalties[1:] * penalties[:-1]))
    event = grower.y["event"]
    errors = np.zeros((len(penalties), len(folds)))
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        tree = grower.grow(train)
        for row, penalty in zip(errors, middles * len(train) / len(folds), strict=True):
            for leaf, rows in pruned(tree, penalty).route(grower.x, test):
                row[rows] = deviances(event[rows], grower.expected[rows], leaf.rate)
    return errors
