import numpy as np
import pytest

from survnets import SurvnetsError, simulate
from survnets.data import Cohort, Holdout, KFold
from survnets.data.folds import given_folds, inner_folds
from tests.support import hard_input

DATA = simulate(200)
COHORT = Cohort.of(DATA.X, DATA.y)
GROUPED = Cohort.of(DATA.X, DATA.y, np.random.default_rng(0).integers(60, size=200))


def test_folds_partition_the_rows_and_span_the_same_times():
    splits, y = KFold().split(COHORT, seed=0), DATA.y
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    assert all(sorted([*split.train, *split.test]) == list(range(200)) for split in splits)
    earliest = np.flatnonzero(y["event"])[np.argsort(y["time"][y["event"]])][:25]
    assert [np.isin(earliest, split.test).sum() for split in splits] == [5] * 5


def test_rare_events_are_shared_out():
    cohort = Cohort.of(*hard_input("rare_events"))
    assert [cohort.y["event"][split.test].sum() for split in KFold().split(cohort, 0)] == [2] * 5
    with pytest.raises(SurvnetsError, match=r"Only 10 .* too few for 20 folds"):
        KFold(folds=20).split(cohort, 0)


def test_repeats_differ():
    splits = KFold(folds=3, repeats=2).split(COHORT, 0)
    assert [split.name for split in splits] == list("012345")
    assert len({tuple(split.test) for split in splits}) == 6


def test_holdout_is_70_15_15_with_equal_event_rates():
    (split,) = Holdout().split(COHORT, 0)
    parts = [split.train[~split.validation], split.train[split.validation], split.test]
    assert [len(rows) for rows in parts] == [140, 30, 30]
    rates = [DATA.y["event"][rows].mean() for rows in parts]
    assert rates == pytest.approx([DATA.y["event"].mean()] * 3, abs=0.06)


def test_no_split_parts_a_group():
    (holdout,) = Holdout().split(GROUPED, 0)
    sides = [split.test for split in KFold().split(GROUPED, 0)]
    sides += [holdout.test, holdout.train[holdout.validation], *inner_folds(GROUPED, 5, 0)]
    for rows in sides:
        assert not set(GROUPED.groups[rows]) & set(np.delete(GROUPED.groups, rows))


def test_given_folds_must_keep_groups_together():
    assert [split.name for split in given_folds(COHORT, ["b", "a"] * 100)] == ["a", "b"]
    with pytest.raises(SurvnetsError, match="part a patient's"):
        given_folds(GROUPED, ["b", "a"] * 100)
