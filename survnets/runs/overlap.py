"""Finding the patients of a later table who were in training.

A match alone proves little. In a coarse table many patients are alike, and two hospitals may both
number theirs from 1. So each match is weighed against the chance that a new patient gives it. The
table is taken as a mixture of old patients, who always match, and new ones, who match by that
chance. A row counts as old only if the mixture is far likelier than a table of new patients, and
the row is then all but sure to be old.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from survnets.data.table import Table
from survnets.outcome import Bools, Floats, Ints
from survnets.runs.fingerprints import Fingerprints, Parts, hashed
from survnets.runs.folder import RunFolder

_LIKELIHOOD_RATIO = 1000
_SURE = 0.99
_DEPENDENCE = 2  # features and outcome go together, so rows are alike more often than by lot
_TOLERATED_SHARE = 0.05
_LOWEST_CHANCE = 1e-100


@dataclass(frozen=True)
class Overlap:
    """What a later table shares with the training table.

    Attributes:
        is_known: For each row, whether its patient was in training.
        n_unplaced: About how many more were, which cannot be told from new patients.
    """

    is_known: Bools
    n_unplaced: int = 0

    @property
    def is_complete(self) -> bool:
        """Whether no new patient is left."""
        return bool(self.is_known.all())

    @property
    def is_inseparable(self) -> bool:
        """Whether the rows that are left would still give no external scores."""
        return self.is_complete or bool(self.n_unplaced > _TOLERATED_SHARE * (~self.is_known).sum())


@dataclass(frozen=True)
class _Frequencies:
    """For each row, about how likely another patient is to have the same features, or outcome."""

    features: Floats | float
    outcome: Floats | float


def find_overlap(table: Table, run: RunFolder) -> Overlap:
    """Know the run's patients by their identifiers, and any others by their cells."""
    parts = Parts.of(table, run.table.schema)
    here, training = Fingerprints.of(parts), Fingerprints.of_run(run)
    frequencies = _Frequencies(_frequency(parts.features or []), _frequency(parts.outcome))
    old = _old_by_identifier(parts, here, training, frequencies)
    rest = old < _SURE
    old[rest] = np.maximum(old, _old_by_cells(parts, here, training, frequencies, rest))[rest]

    is_known = old >= _SURE
    if (patients := table.groups) is not None:  # a patient's other eye is not new
        is_known = np.isin(patients, patients[is_known & (patients >= 0)]) | is_known
    return Overlap(is_known, n_unplaced=round(old[~is_known].sum()))


def _old_by_identifier(
    parts: Parts, here: Fingerprints, training: Fingerprints, frequencies: _Frequencies
) -> Floats:
    """For rows with a known identifier, whose features or outcome must bear it out."""
    n_namesakes = _counts_in(training.id, here.id) * (parts.ids != "")
    same_outcome = np.isin(here.id_and_outcome, training.id_and_outcome)
    same_features = np.isin(here.features_and_id, training.features_and_id)
    chance = np.where(same_outcome, frequencies.outcome, 1)
    if parts.features is not None:
        chance *= np.where(same_features, frequencies.features, 1)
        # An old patient has three ways to match. Half are taken to match in both, and a quarter in
        # either alone.
        chance /= np.where(same_outcome & same_features, 0.5, 0.25)
    return _probability_of_old(same_outcome | same_features, n_namesakes * chance, n_namesakes > 0)


def _old_by_cells(
    parts: Parts,
    here: Fingerprints,
    training: Fingerprints,
    frequencies: _Frequencies,
    among: Bools,
) -> Floats:
    """By the features and the outcome; if a feature is absent, by the outcome alone."""
    rows, known = here.features_and_outcome, training.features_and_outcome
    if parts.features is None:
        rows, known = here.outcome, training.outcome
    if np.array_equal(np.sort(rows), np.sort(known)):  # the very table, however coarse
        return np.ones(len(rows))
    n_alike = _counts_in(known, rows)
    n_expected = len(known) * frequencies.outcome * frequencies.features
    chance = np.where(n_alike > 1, 1, np.minimum(_DEPENDENCE * n_expected, 1))
    return _probability_of_old(n_alike > 0, chance, among)


def _probability_of_old(is_match: Bools, chance: Floats, among: Bools) -> Floats:
    """For each row of ``among``, the probability that it is an old patient's; 0 for the others.

    Args:
        is_match: Whether a row matches one of training.
        chance: For a row that does, how likely that is of a new patient, relative to an old one.
        among: The rows that form the mixture.
    """
    matched, n_unmatched = is_match & among, np.count_nonzero(~is_match & among)
    chance = np.maximum(chance[matched], _LOWEST_CHANCE)

    def log_ratio(share: float) -> float:
        unmatched = n_unmatched * np.log1p(-share) if n_unmatched else 0
        return np.log(1 - share + share / chance).sum() + unmatched

    share = 1.0
    if n_unmatched:
        share = minimize_scalar(lambda at: -log_ratio(at), bounds=(0, 1), method="bounded").x
    probability = np.zeros(len(is_match))
    if log_ratio(share) > np.log(_LIKELIHOOD_RATIO):
        probability[matched] = share / (share + (1 - share) * chance)
    return probability


def _frequency(columns: Sequence[np.ndarray]) -> Floats | float:
    """For each row, about how likely another patient is to have the same cells."""
    if not columns:
        return 1.0
    n_rows = len(columns[0])
    if_independent = np.ones(n_rows)
    for column in columns:
        counts, n_once, n_twice = _repeats(column)
        # As by Good and Turing: where hardly a value repeats, each is rarer than one in n_rows.
        of_a_single = min((2 * n_twice + 1) / max(n_once, 1), 1)
        if_independent *= np.where(counts > 1, counts, of_a_single) / n_rows
    # Columns go together, so whole rows may repeat more often than their cells suggest.
    counts, n_once, n_twice = _repeats(hashed(columns))
    as_seen = np.where(counts > 1, counts, min(2 * n_twice / max(n_once, 1), 1)) / n_rows
    return np.maximum(if_independent, as_seen)


def _counts_in(pool: np.ndarray, values: np.ndarray) -> Floats:
    """How often each of the values occurs in the pool."""
    return pd.Series(pool).value_counts().reindex(values, fill_value=0).to_numpy(float)


def _repeats(values: np.ndarray) -> tuple[Ints, int, int]:
    """How often each row's value occurs; and how many values occur once, and how many twice."""
    codes = pd.factorize(values)[0]
    counts = np.bincount(codes)
    return counts[codes], int((counts == 1).sum()), int((counts == 2).sum())
