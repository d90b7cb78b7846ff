"""Which values patients of some kind never had, so that no model can say what those would do."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survnets.data.derived import source_column
from survnets.data.inputs import without_inputs
from survnets.io.blocks import has_fractions, has_number_type
from survnets.io.columns import is_categorical, labels, numbers
from survnets.io.spelling import matches
from survnets.outcome import Bools, Floats, Ints
from survnets.study.subgroups import (
    FEWEST_SHOWN,
    common_levels,
    has_levels,
    rounded_like,
    rounded_quantiles,
)

MOST_COLUMNS = 100

_OPERATORS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">": operator.gt}
_MOST_SEARCHED_ROWS, _MOST_RELATED, _MOST_CONDITIONS = 3000, 8, 3
_HARDLY_ANY = 0.02  # of a kind of patient; a few slips in the records show nothing
# The p-values below which two columns are related, and a value's absence is no chance. The second
# shrinks with each condition, since there are ever more kinds of patient in which to find one.
_RELATED, _NO_CHANCE, _PER_CONDITION = 1e-3, 1e-3, 1e-2


@dataclass(frozen=True)
class Condition:
    """A comparison of a column with a label or a number, such as ``nodes <= 0.5``."""

    column: str
    operator: str
    value: Any

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else f"{self.value:.12g}"
        return f"{self.column} {self.operator} {value}"

    def holds(self, cells: pd.DataFrame) -> Bools:
        """For each row of a table of plain labels and floats. An empty cell meets no condition."""
        if self.column not in cells:
            return np.zeros(len(cells), bool)
        column = cells[self.column].to_numpy()
        return _OPERATORS[self.operator](column, self.value) & pd.notna(column)


@dataclass(frozen=True)
class Exclusion:
    """Of the ``n_patients`` who meet all conditions of ``among``, hardly any meet ``never``."""

    among: list[Condition]
    never: Condition
    n_patients: int

    def __str__(self) -> str:
        # A later limit on the same side of a number is the tighter one.
        needed: dict[object, Condition] = {}
        for part in self.among:
            side = part if part.operator == "!=" else (part.column, part.operator)
            needed[side] = part
        kind = f"{self.n_patients:,} patients with {' and '.join(map(str, needed.values()))}"
        return f"of the {kind}, none or hardly any had {self.never}"

    def applies(self, cells: pd.DataFrame) -> Bools:
        """For each row, whether it is of that kind and has such a value."""
        return np.all([condition.holds(cells) for condition in (*self.among, self.never)], axis=0)


@dataclass(frozen=True)
class Support:
    """What the patients of a table had. Each fact is of ten patients or more.

    Attributes:
        values: For each column that was looked at, its common labels or codes. A measurement has
            None.
        exclusions: The values that some kind of patient lacks, by more than chance.
    """

    values: dict[str, list[Any] | None]
    exclusions: list[Exclusion]

    @classmethod
    def of(cls, X: pd.DataFrame, columns: Sequence[str] | None = None) -> Self:
        """Look at a table that has one row for each patient.

        Args:
            X: Of a wide table, 100 columns are used: labels first, then whole numbers.
            columns: Those whose values will be asked about; by default all that are used.
        """
        names = list(dict.fromkeys([*(columns or ()), *_likely_columns(X)]))
        cells = pd.DataFrame({name: _plain(X[name]) for name in names})
        values = {name: _common_values(cells[name]) for name in names}
        searched = cells.sample(min(len(cells), _MOST_SEARCHED_ROWS), random_state=0)
        classes = {name: _classes(searched[name], values[name]) for name in names}
        exclusions: list[Exclusion] = []
        for name in columns or names:
            if related := _related_columns(name, classes):
                kinds = _kinds_of_patient(searched[related], values, classes[name])
                exclusions += _exclusions(cells, _choices(cells[name], values[name]), kinds)
        return cls(values, exclusions)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of writing its fields as JSON."""
        exclusions = [
            Exclusion(
                among=[Condition(**condition) for condition in exclusion["among"]],
                never=Condition(**exclusion["never"]),
                n_patients=exclusion["n_patients"],
            )
            for exclusion in stored["exclusions"]
        ]
        return cls(stored["values"], exclusions)

    def cells_of(self, X: pd.DataFrame) -> pd.DataFrame:
        """New rows as conditions take them: with floats, and labels in the known spelling."""
        cells = {}
        for name in self.values.keys() & set(X.columns):
            known = self.values[name]
            if known and isinstance(known[0], str):
                found = labels(X[name])
                spelt = matches(found.dropna().unique(), known)
                cells[name] = found.where(~found.isin(spelt), found.map(spelt))
            elif known != []:
                cells[name] = pd.Series(numbers(X[name]))
        return pd.DataFrame(cells, range(len(X)))


def _likely_columns(X: pd.DataFrame) -> list[str]:
    """A treatment, and what decides it, are seldom among a wide table's many measurements."""
    X = without_inputs(X)
    order = np.argsort(has_number_type(X).astype(int) + has_fractions(X), kind="stable")
    return [name for name in X.columns[order] if source_column(name) == name][:MOST_COLUMNS]


def _plain(column: pd.Series) -> pd.Series:
    return labels(column) if is_categorical(column) else pd.Series(numbers(column))


def _common_values(column: pd.Series) -> list[Any] | None:
    if not has_levels(column) and column.count() >= FEWEST_SHOWN:
        return None
    levels = list(common_levels(column, most=len(column)))
    return levels if is_categorical(column) else [float(level) for level in levels]


def _cuts(column: pd.Series) -> Floats:
    """Tenths, or fewer parts if those would be too small to be shown."""
    n_parts = min(column.count() // FEWEST_SHOWN, 10)
    return np.unique(rounded_quantiles(column, np.arange(1, n_parts) / max(n_parts, 1)))


def _classes(column: pd.Series, values: list[Any] | None) -> Ints:
    """Each row's value or tenth, as a number from 0; -1 for a gap or a rare value."""
    if values is None:
        return np.where(column.isna(), -1, np.searchsorted(_cuts(column), column))
    return pd.Index(values, dtype=column.dtype).get_indexer(column)


def _choices(column: pd.Series, values: list[Any] | None) -> list[list[Condition]]:
    """What a kind of patient may lack. Within each list, a condition includes the later ones."""
    name = str(column.name)
    if values is not None:
        return [[Condition(name, "==", value)] for value in values]
    cuts = _cuts(column).tolist()
    return [
        [Condition(name, "<=", cut) for cut in reversed(cuts)],
        [Condition(name, ">", cut) for cut in cuts],
    ]


def _related_columns(name: str, classes: Mapping[str, Ints]) -> list[str]:
    """Those that go with a column, by a chi-squared test. In a trial, none goes with the arm."""
    others = [other for other in classes if other != name]
    p_values = [_independence(classes[name], classes[other]) for other in others]
    closest = np.argsort(p_values, kind="stable")[:_MOST_RELATED]
    return [others[index] for index in closest if p_values[index] < _RELATED]


def _independence(first: Ints, second: Ints) -> float:
    is_known = (first >= 0) & (second >= 0)
    shape = first.max() + 1, second.max() + 1
    counts = np.bincount((first * shape[1] + second)[is_known], minlength=shape[0] * shape[1])
    counts = counts.reshape(shape)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 1.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, (np.square(counts - expected) / expected).sum()))


def _kinds_of_patient(
    cells: pd.DataFrame, values: Mapping[str, list[Any] | None], classes: Ints
) -> Iterator[list[Condition]]:
    """The nodes of a tree that tells the ``classes`` from the ``cells``, each before its parts."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import, and often not needed

    features: list[tuple[str, Any]] = []  # a column, with one of its labels or None
    for name, column in cells.items():
        levels = values[name] if is_categorical(column) else None
        features += [(name, None)] if levels is None else [(name, level) for level in levels]
    x = np.column_stack(
        [cells[name] if level is None else cells[name] == level for name, level in features]
    )
    classifier = DecisionTreeClassifier(
        criterion="entropy",
        max_depth=_MOST_CONDITIONS,
        min_samples_leaf=FEWEST_SHOWN,
        random_state=0,
    )
    tree = classifier.fit(x[classes >= 0], classes[classes >= 0]).tree_

    def below(node: int, path: list[Condition]) -> Iterator[list[Condition]]:
        if tree.children_left[node] < 0:
            return
        name, level = features[tree.feature[node]]
        if level is None:
            cut = float(rounded_like(tree.threshold[node], cells[name].dropna().to_numpy()))
            sides = Condition(name, "<=", cut), Condition(name, ">", cut)
        else:
            sides = Condition(name, "!=", level), Condition(name, "==", level)
        children = tree.children_left[node], tree.children_right[node]
        for side, child in zip(sides, children, strict=True):
            # A threshold is infinite where the tree parts the gaps from the numbers.
            conditions = [*path, side] if np.isfinite(tree.threshold[node]) else path
            if conditions:
                yield conditions
            yield from below(child, conditions)

    return below(0, [])


def _exclusions(
    cells: pd.DataFrame, choices: list[list[Condition]], kinds: Iterable[list[Condition]]
) -> list[Exclusion]:
    """Count, in all rows, who of each kind had each choice. A part repeats no whole's finding."""
    from scipy.stats import hypergeom

    if not (conditions := [condition for nested in choices for condition in nested]):
        return []
    cells = cells[cells[conditions[0].column].notna()]
    has = {condition: condition.holds(cells) for condition in conditions}
    found: list[Exclusion] = []
    for kind in kinds:
        is_of_kind = np.all([condition.holds(cells) for condition in kind], axis=0)
        if (size := int(is_of_kind.sum())) < FEWEST_SHOWN:
            continue
        known = [old.never for old in found if old.among == kind[: len(old.among)]]
        for nested in choices:
            for condition in nested:
                if condition in known:
                    break
                count = np.count_nonzero(has[condition] & is_of_kind)
                if count >= FEWEST_SHOWN or count > _HARDLY_ANY * size:
                    continue
                chance = hypergeom.cdf(count, len(cells), has[condition].sum(), size)
                if chance < _NO_CHANCE * _PER_CONDITION ** len(kind):
                    found.append(Exclusion(kind, condition, size))
                    break
    return found
