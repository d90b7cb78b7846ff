"""Who is in the table, and how the folds compare."""

import numpy as np
import pandas as pd

from survnets.errors import listing
from survnets.outcome import events_of, has
from survnets.report.page import Blocks, Data, Facts, Points, Subject, Table, Text
from survnets.report.tables import describe_audit, describe_gaps, moment, number, p_value
from survnets.study.description import balance, characteristics, follow_up_quartiles, n_parameters
from survnets.study.leakage import audit
from survnets.study.subgroups import FEWEST_SHOWN, OTHER

_TITLES = {"Landmark": "Rows left out", "Left out": "Columns left out"}
_MOST_COLUMNS, _FEW_EVENTS_A_PARAMETER = 40, 10


def blocks(subject: Subject) -> Blocks:
    study = subject.comparison.study
    X = study.cohort.X
    given = {key: own for key, own in subject.facts.items() if key not in ("Warning", "Prediction")}
    given = {_TITLES.get(key, key): subject.discreet(own) for key, own in given.items()}
    facts = _facts(subject)
    facts = {"Rows": facts.pop("Rows"), _TITLES["Landmark"]: "none"} | facts | given
    if not study.is_external and "Leakage" not in facts:
        facts["Leakage"] = subject.discreet(describe_audit(audit(X, study.cohort.y)))
    yield Facts(facts)
    yield Data("cohort", pd.DataFrame(facts.items(), columns=["fact", "value"]))
    if X.shape[1]:
        yield Data("characteristics", table := characteristics(X))
        shown = table[table["column"].isin(X.columns[:_MOST_COLUMNS])]
        part = f" These are the first {_MOST_COLUMNS} columns." * (X.shape[1] > _MOST_COLUMNS)
        rare = f" Levels of fewer than {FEWEST_SHOWN} rows are not named."
        caption = f"The features.{part}" + rare * bool((shown["level"] == OTHER).any())
        yield Table(caption, _characteristics(shown, len(X)), n_text=2)
    if not study.is_external:
        table = balance(study.cohort, study.splits).replace({"part": subject.small_folds})
        yield Data("balance", table)
        yield _balance(table)
    if notes := list(dict.fromkeys(map(subject.discreet, subject.comparison.notes))):
        yield Text("Warnings from the fits", "heading")
        yield Points([note for note in notes if " in row " not in note])


def _facts(subject: Subject) -> dict[str, str]:
    study = subject.comparison.study
    X, y, groups = study.cohort.X, study.cohort.y, study.cohort.groups
    rows = f"{len(y):,}" + f", from {groups.max() + 1:,} patients or groups" * int(
        groups.max() + 1 < len(y)
    )
    if has(y, "entry"):
        rows += f"; {(y['entry'] > 0).sum():,} entered after time 0"
    n_events = int(y["event"].sum())
    facts = {
        "Rows": rows,
        "Events": f"{n_events:,} ({n_events / len(y):.0%}); {len(y) - n_events:,} are censored",
        "Follow-up": _follow_up(follow_up_quartiles(y)) + ", from entry" * has(y, "entry"),
        "Missing values": "none",
    }
    if study.cohort.causes:
        causes = enumerate(study.cohort.causes, start=1)
        facts["Events"] += (
            f". By cause: {listing(f'{name} {events_of(y, k).sum():,}' for k, name in causes)}"
        )
    if gaps := listing(describe_gaps(X), 40):
        facts["Missing values"] = f"in {X.isna().any(axis=1).sum():,} rows, which are kept: {gaps}"
    if (count := n_parameters(X)) and not study.is_external:
        ratios = {own.name: events_of(y, own.number).sum() / count for own in subject.causes}
        texts = [f"{own:.1f}" + f" for {name}" * bool(name) for name, own in ratios.items()]
        facts["Events per parameter"] = (
            f"{listing(texts)}, with {count:,} parameters from {X.shape[1]:,} columns"
            + f"; below {_FEW_EVENTS_A_PARAMETER}, a model without a penalty is likely to overfit"
            * bool(min(ratios.values()) < _FEW_EVENTS_A_PARAMETER)
        )
    return facts


def _follow_up(quartiles: np.ndarray) -> str:
    low, median, high = (
        moment(float(f"{own:.4g}")) if np.isfinite(own) else "not reached" for own in quartiles
    )
    if not np.isfinite(quartiles[1]):
        return "too few rows are censored for reverse Kaplan-Meier to reach its median"
    return f"median {median} (quartiles {low} and {high}), by reverse Kaplan-Meier"


def _characteristics(table: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    cells = []
    for row, is_later in zip(table.itertuples(), table["column"].duplicated(), strict=True):
        if pd.isna(row.level):
            median, low, high = (number(own, ".10g") for own in (row.median, row.q1, row.q3))
            level, value = "", f"{median} ({low} to {high})"
        else:
            level, value = row.level, f"{row.rows:,} ({row.rows / n_rows:.0%})"
        name, gaps = ("", "") if is_later else (row.column, f"{row.missing:,}")
        cells.append((name, level, value, gaps))
    return pd.DataFrame(
        cells, columns=["Column", "Level", "Median (quartiles), or rows", "Missing"]
    )


def _balance(table: pd.DataFrame) -> Table:
    cells = {
        "Split": table["part"],
        "Least balanced feature": table["column"].astype(object).fillna(""),
        "Its gap, in SDs": [number(own, ".2f") for own in table["difference"]],
        "Rows": table["rows"].map("{:,}".format),
        "Events": [f"{own.events:,} ({own.events / own.rows:.0%})" for own in table.itertuples()],
        "Times differ, p": [p_value(own) for own in table["time_p"]],
    }
    caption = (
        "Balance: each split's rows against all others. The p-value is from a Mann-Whitney test of "
        "the observed times."
    )
    return Table(caption, pd.DataFrame(cells), n_text=2, is_folded=len(table) > 10)
