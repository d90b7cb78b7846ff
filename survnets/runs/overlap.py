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
_SURE, _LIKELY = 0.99, 0.9
_DEPENDENCE = 2  # features and outcome go together, so rows are alike more often than by lot
_TOLERATED_SHARE = 0.05
_LOWEST_CHANCE = 1e-100
_FEWEST_CHANGES = 15  # that chance would give, before their absence is evidence
_LOPSIDED = 1 / 3  # of the censored rows that are due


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
    has_known_id = np.isin(here.id, training.id) & (parts.ids != "")
    if _have_same_identifiers(parts.ids[has_known_id], parts.event[has_known_id], training):
        old = has_known_id.astype(float)
    else:
        old = _old_by_identifier(parts, here, training, frequencies)
    old = np.maximum(old, _old_by_features(parts, here, training, frequencies))
    rest = old < _SURE
    old[rest] = np.maximum(old, _old_by_cells(parts, here, training, frequencies, rest))[rest]

    is_known = old >= _SURE
    n_hidden = _n_with_longer_follow_up(is_known & rest, parts.event)
    n_hidden = min(n_hidden, len(training.id) - is_known.sum())
    if n_hidden > _TOLERATED_SHARE * (~is_known).sum():
        # To leave out only those with the event would bias the scores of all the others.
        is_known &= ~rest
    else:
        n_hidden = 0
    if (patients := table.groups) is not None:  # a patient's other eye is not new
        is_known = np.isin(patients, patients[is_known & (patients >= 0)]) | is_known
    return Overlap(is_known, n_unplaced=round(old[~is_known].sum() + n_hidden))


def _have_same_identifiers(row_ids: np.ndarray, event: Bools, training: Fingerprints) -> bool:
    """Whether an identifier names the same patient in both tables, though cells have changed.

    Then an event of training is still one here; or, in an earlier cut, a censored row still is.
    Patients may be numbered by their outcome, so chance is judged by the next identifier's event.
    """
    rows = pd.DataFrame({"id": row_ids, "event": event})
    by_id = rows.groupby("id")["event"].any()
    by_id = by_id.iloc[np.argsort(by_id.index.map(len), kind="stable")]  # so that 9 precedes 10
    has_event, ids = by_id.to_numpy(bool), by_id.index.to_numpy(object)
    had_event = np.isin(hashed([ids, np.ones(len(ids), bool)]), training.id_and_event)
    for status in (True, False):
        n_changed = np.count_nonzero(has_event[had_event == status] != status)
        n_by_chance = np.count_nonzero(np.roll(has_event, 1)[had_event == status] != status)
        if n_by_chance >= _FEWEST_CHANGES and n_changed <= _TOLERATED_SHARE * n_by_chance:
            return True
    return False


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


def _old_by_features(
    parts: Parts, here: Fingerprints, training: Fingerprints, frequencies: _Frequencies
) -> Floats:
    """By the features alone, which stay as they were when follow-up grows."""
    if parts.features is None:
        return np.zeros(len(parts.ids))
    every_row = np.ones(len(parts.ids), bool)
    old = _old_by_match(here.features, training.features, frequencies.features, every_row)
    # To leave out a new patient for their features biases nothing, so less certainty is asked.
    return np.where(old >= _LIKELY, 1, old)


def _n_with_longer_follow_up(is_known_by_outcome: Bools, event: Bools) -> float:
    """About how many old patients cannot match, if few of those who do are censored.

    That marks a later cut of the same registry, in which only a censored row's outcome changes.
    """
    n_events, n_censored = event[is_known_by_outcome].sum(), (~event[is_known_by_outcome]).sum()
    n_due = n_events * (~event).sum() / max(event.sum(), 1)
    is_lopsided = n_due >= _FEWEST_CHANGES and n_censored < _LOPSIDED * n_due
    return n_due - n_censored if is_lopsided else 0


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
    return _old_by_match(rows, known, frequencies.outcome * frequencies.features, among)


def _old_by_match(
    rows: np.ndarray, known: np.ndarray, frequency: Floats | float, among: Bools
) -> Floats:
    """By the hashes of ``rows``, each of which another patient has with that ``frequency``."""
    n_alike = _counts_in(known, rows)
    # The training rows' own repeats show how often rows are alike for reasons of their own.
    _, n_once, n_twice = _repeats(known)
    n_expected = np.maximum(len(known) * frequency, 2 * n_twice / max(n_once, 1))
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
