"""One readable survival tree: its rules, its leaves' curves, and groups of similar leaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt, PositiveInt

from survnets.alignment import require_same_index
from survnets.data.cohort import Cohort
from survnets.data.design import Design, complete_cases
from survnets.data.fit_inputs import design_columns
from survnets.errors import SurvnetsError
from survnets.outcome import Bools, Floats, Ints, Outcome, has
from survnets.settings import Seed, Settings, Share
from survnets.stats.inference import group_codes, with_ties_restored
from survnets.stats.rank_tests import logrank
from survnets.stats.survival_curve import SurvivalCurve, kaplan_meier
from survnets.trees.deviance import expected_events
from survnets.trees.pruning import held_out_deviances, path_table, pruning_path
from survnets.trees.single import Criterion, Grower, Node, Split


class TreeSettings(Settings):
    """A split must lower the deviance by the share ``complexity`` of the root's.

    ``prune`` then takes the tree of the lowest cross-validated deviance (min), the smallest within
    a standard error of that (one_se), or the largest (none).
    """

    criterion: Criterion = "logrank"
    max_depth: Annotated[NonNegativeInt, Field(le=30)] = 4
    min_samples_split: PositiveInt = 20
    min_samples_leaf: PositiveInt = 7
    complexity: Share = 0.01
    prune: Literal["min", "one_se", "none"] = "min"
    n_folds: Annotated[int, Field(ge=2)] = 10
    random_state: Seed = 0


@dataclass(frozen=True)
class Branch:
    """A node as it is shown. Node k has the children 2k and 2k + 1, of which 2k has less risk.

    ``path`` holds each split from the root on, and whether it is met.
    """

    number: int
    node: Node
    path: tuple[tuple[Split, bool], ...]

    def walk(self) -> Iterator["Branch"]:
        """This branch and all below it, each before its children."""
        yield self
        children = zip(self.node.children, (True, False), strict=False)
        for offset, (child, meets) in enumerate(sorted(children, key=lambda pair: pair[0].rate)):
            assert self.node.split is not None
            path = (*self.path, (self.node.split, meets))
            yield from Branch(2 * self.number + offset, child, path).walk()


@dataclass(frozen=True, eq=False)
class SurvivalTree:
    """A fitted tree. ``used`` marks the rows that were fitted; ``x`` and ``y`` hold those."""

    root: Node
    design: Design
    pruning: pd.DataFrame
    used: Bools
    x: Floats
    y: Outcome

    @cached_property
    def branches(self) -> list[Branch]:
        """Every node, each before its children."""
        return list(Branch(1, self.root, ()).walk())

    def summary(self) -> pd.DataFrame:
        """A row for each node, with the rule that leads into it."""
        return pd.DataFrame(
            {
                "node": branch.number,
                "rule": self._rule(branch.path[-1:]),
                "n": branch.node.n,
                "events": branch.node.events,
                "deviance": branch.node.deviance,
                "relative_rate": branch.node.rate,
                "leaf": not branch.node.children,
            }
            for branch in self.branches
        ).set_index("node")

    def rules(self) -> dict[int, str]:
        """Each leaf's whole rule."""
        leaves = [branch for branch in self.branches if not branch.node.children]
        return {leaf.number: self._rule(leaf.path) for leaf in leaves}

    def leaf_of(self, X: Any) -> Ints:
        """Each row's leaf number. A missing value or a new level follows the larger child."""
        X = design_columns(X, [self.design])
        return self._leaf_of(self.design.read(self.design.checked(X), allow_new_levels=True))

    @cached_property
    def leaves(self) -> Ints:
        """Each fitted row's leaf number."""
        return self._leaf_of(self.x)

    def curves(self) -> dict[int, SurvivalCurve]:
        """Each leaf's Kaplan-Meier curve."""
        return {leaf: kaplan_meier(self.y[self.leaves == leaf]) for leaf in self.rules()}

    def risk_groups(self, p_value: float = 0.05) -> list[list[int]]:
        """The leaves in groups, from least risk to most.

        Of the neighbours in that order, the most alike by the log-rank test are joined, until all
        differ at ``p_value``.
        """
        leaves = self.leaves
        rates = self.summary().query("leaf")["relative_rate"]
        groups = [[int(leaf)] for leaf in rates.sort_values().index]

        def likeness(first: list[int], second: list[int]) -> float:
            rows = np.isin(leaves, first + second)
            return np.nan_to_num(logrank(self.y[rows], np.isin(leaves[rows], first)).p_value, nan=1)

        while len(groups) > 1:
            p_values = [likeness(*pair) for pair in pairwise(groups)]
            if p_values[at := int(np.argmax(p_values))] <= p_value:
                break
            groups[at : at + 2] = [groups[at] + groups[at + 1]]
        return groups

    def _leaf_of(self, x: Floats) -> Ints:
        numbers = {id(branch.node): branch.number for branch in self.branches}
        leaves = np.zeros(len(x), int)
        for leaf, rows in self.root.route(x, np.arange(len(x))):
            leaves[rows] = numbers[id(leaf)]
        return leaves

    def _rule(self, path: tuple[tuple[Split, bool], ...]) -> str:
        """A later condition of one kind on one column makes the earlier needless."""
        conditions = {}
        for split, meets in path:
            variable = self.design.variables[split.feature]
            name, levels = variable.column, variable.levels
            if levels is None:
                sign, value = "<" if meets else ">=", f"{split.below:.12g}"
            else:
                codes = split.among if meets else split.others
                sign, value = "=", " or ".join(levels[code] for code in codes)
            conditions[split.feature, sign] = f"{name} {sign} {value}"
        return " and ".join(conditions.values()) or "all"


def survival_tree(
    X: Any,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    **options: Any,
) -> SurvivalTree:
    """Grow and prune one survival tree, on the complete rows.

    Args:
        X: The table. Every column is a feature.
        y: The outcome. Delayed entry needs ``criterion="deviance"``.
        groups: Labels of the rows that cross-validation keeps together, such as one patient's.
        folds: Each row's fold for cross-validation; by default they are drawn.
        **options: Those of ``TreeSettings``.
    """
    settings = TreeSettings.build(options)
    require_same_index(X=X, y=y, groups=groups, folds=folds)
    cohort = Cohort.of(X, y, groups, user="A survival tree", supports=("entry",))
    if settings.criterion == "logrank" and has(cohort.y, "entry"):
        raise SurvnetsError("Log-rank splits cannot handle delayed entry. Use criterion=deviance.")
    design = Design.learn(None, cohort.X)
    used = complete_cases([design], cohort.X)
    y = with_ties_restored(cohort.y[used])
    if not design.variables or not y["event"].any():
        raise SurvnetsError("A tree needs a feature, and an event among the complete rows.")
    grower = Grower(
        x=design.read(cohort.X[used]),
        is_category=[variable.levels is not None for variable in design.variables],
        y=y,
        expected=expected_events(y),
        criterion=settings.criterion,
        max_depth=settings.max_depth,
        min_split=settings.min_samples_split,
        min_leaf=settings.min_samples_leaf,
    )
    root = grower.grow(np.arange(len(y)))
    path = pruning_path(root, settings.complexity * root.deviance)
    table, chosen = path_table(path), len(path) - 1
    if len(path) > 1:
        if folds is None:
            fold_of = _drawn_folds(cohort.groups[used], y["event"], settings)
        else:
            fold_of = group_codes(folds, len(used), "folds")[0][used]
        penalties = np.array([penalty for penalty, _ in path])
        errors = held_out_deviances(grower, penalties, fold_of) / root.deviance
        error = errors.sum(axis=1)
        se = errors.std(axis=1) * np.sqrt(len(y))
        table = table.assign(cv_deviance=error, cv_se=se)
        allowance = {"min": 0, "one_se": se[error.argmin()]}
        if settings.prune != "none":
            chosen = int(np.argmax(error <= error.min() + allowance[settings.prune]))
    table["chosen"] = table.index == chosen
    return SurvivalTree(path[chosen][1], design, table, used, grower.x, y)


def _drawn_folds(groups: Ints, event: Bools, settings: TreeSettings) -> Ints:
    """Groups are shuffled and dealt out in turn, so that the folds share the events evenly."""
    codes = np.unique(groups, return_inverse=True)[1]
    events = np.bincount(codes, event)
    shuffled = np.random.default_rng(settings.random_state).permutation(len(events))
    return (np.argsort(np.lexsort((shuffled, events))) % settings.n_folds)[codes]
