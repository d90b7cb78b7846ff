"""Who is in the table, and how the folds compare."""

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.derived import source_column
from survnets.errors import counted, listing
from survnets.outcome import has
from survnets.report.page import Blocks, Data, Facts, Points, Subject, Table, Text
from survnets.report.redaction import redacted
from survnets.report.tables import (
    describe_audit,
    describe_gaps,
    describe_inputs,
    number,
    p_value,
    time_text,
)
from survnets.study.counting import count_events, each_patient_once
from survnets.study.description import balance, characteristics, follow_up_quartiles, n_parameters
from survnets.study.leakage import audit
from survnets.study.subgroups import FEWEST_SHOWN, OTHER

_TITLES = {
    "Landmark": "Rows left out",
    "Left out": "Columns left out",
    "Changing": "Columns that change",
}
_OUTCOME = ("Event", "Censored", "Time")
_MOST_COLUMNS = 40
_FEW_EVENTS = 10  # for each parameter


def blocks(subject: Subject) -> Blocks:
    """Describe the rows, the features and the folds, and list the fits' warnings."""
    study = subject.study
    patients = each_patient_once(study.cohort)
    X, facts = patients.features, _facts(subject, patients)
    facts = {title: "" for title in _OUTCOME if title in subject.facts} | facts  # these come first
    for title, fact in subject.facts.items():
        facts[_TITLES.get(title, title)] = redacted(fact, study)
    if not study.is_external and "Leakage" not in facts:
        audited = audit(study.cohort.features, study.cohort.y)
        facts["Leakage"] = redacted(describe_audit(audited), study)
    yield Facts(facts)
    yield Data("cohort", pd.DataFrame(facts.items(), columns=["fact", "value"]))
    if X.shape[1]:
        table = characteristics(X)
        yield Data("characteristics", table.rename(columns={"rows": subject.counted}))
        # A pretrained model's columns would crowd out those that a reader knows.
        columns = sorted(X.columns, key=lambda name: source_column(name) != name)
        shown = table[table["column"].isin(columns[:_MOST_COLUMNS])]
        caption = "The features."
        if study.landmarks:
            caption = "The features, as they were known at each patient's first landmark."
        if X.shape[1] > _MOST_COLUMNS:
            caption += f" These are the first {_MOST_COLUMNS} columns."
        if (shown["level"] == OTHER).any():
            caption += f" Levels of fewer than {FEWEST_SHOWN} {subject.counted} are not named."
        yield Table(caption, _characteristics(shown, len(X), subject.counted), n_text=2)
    if not study.is_external and len(table := balance(study.cohort, study.splits)):
        yield Data("balance", table.rename(columns={"rows": subject.counted}))
        yield _balance(subject, table)
    if notes := dict.fromkeys(redacted(note, study) for note in subject.comparison.notes):
        yield Text("Warnings from the fits", "heading")
        yield Points([note for note in notes if " in row " not in note])


def _facts(subject: Subject, patients: Cohort) -> dict[str, str]:
    """``patients`` is the study's cohort, with one row for each patient if it is of landmarks."""
    cohort = subject.study.cohort
    facts = _counts_of_patients(cohort, patients) if subject.study.landmarks else _counts(subject)
    numbered = enumerate(cohort.causes, start=1)
    if causes := [f"{name} {count_events(cohort, cause=k):,}" for k, name in numbered]:
        facts["Events"] += f". By cause: {listing(causes)}"
    facts["Missing values"] = "none"
    if gaps := listing(describe_gaps(patients.X), 40):
        n_gapped = patients.X.isna().any(axis=1).sum()
        which = "rows, which"
        if subject.study.landmarks:
            which = "patients at their first landmark, who"
        facts["Missing values"] = f"in {n_gapped:,} {which} are kept: {gaps}"
    if inputs := describe_inputs(cohort.X):
        facts["Inputs"] = listing(inputs, 40)
    if not subject.study.is_external and (text := _events_per_parameter(subject, bool(inputs))):
        facts["Events per parameter"] = text
    return facts


def _counts_of_patients(cohort: Cohort, patients: Cohort) -> dict[str, str]:
    """There is no median follow-up, since the windows cut it off."""
    n_patients, n_events = len(patients), count_events(patients)
    return {
        "Patients": f"{n_patients:,} at risk at a landmark, who make {len(cohort):,} stacked rows",
        "Events": (
            f"{n_events:,} ({n_events / n_patients:.0%}) within a window, each counted once; "
            f"{n_patients - n_events:,} patients have none there"
        ),
    }


def _counts(subject: Subject) -> dict[str, str]:
    cohort = subject.study.cohort
    y = cohort.y
    n_events, n_groups = int(y["event"].sum()), cohort.groups.max() + 1
    facts = {
        "Rows": f"{len(y):,}",
        "Rows left out": "none",
        "Events": f"{n_events:,} ({n_events / len(y):.0%}); {len(y) - n_events:,} are censored",
        "Follow-up": _follow_up(follow_up_quartiles(y), subject.study.unit),
    }
    if n_groups < len(y):
        facts["Rows"] += f", from {n_groups:,} patients or groups"
    if has(y, "entry"):
        facts["Rows"] += f"; {(y['entry'] > 0).sum():,} entered after time 0"
        facts["Follow-up"] += ", from entry"
    return facts


def _events_per_parameter(subject: Subject, has_inputs: bool) -> str | None:
    cohort = subject.study.cohort
    X = cohort.screened.features
    if not (count := n_parameters(X)):
        return None
    ratios = {
        cause.name: count_events(cohort, cause=cause.number) / count for cause in subject.causes
    }
    texts = [f"{n:.1f} for {name}" if name else f"{n:.1f}" for name, n in ratios.items()]
    columns = counted(X.shape[1], "column")
    text = f"{listing(texts)}, with {counted(count, 'parameter')} from {columns}"
    if subject.study.landmarks:
        text += ", among them the landmark and any summaries that were kept"
    if has_inputs:
        text += ", not counting the inputs"
    if min(ratios.values()) < _FEW_EVENTS:
        text += f"; below {_FEW_EVENTS}, a model without a penalty is likely to overfit"
    return text


def _follow_up(quartiles: np.ndarray, unit: str | None) -> str:
    if not np.isfinite(quartiles[1]):
        return "too few rows are censored for reverse Kaplan-Meier to reach its median"
    rounded = [float(f"{time:.4g}") for time in quartiles]
    low, median, high = (time_text(t, unit) if np.isfinite(t) else "not reached" for t in rounded)
    return f"median {median} (quartiles {low} and {high}), by reverse Kaplan-Meier"


def _characteristics(table: pd.DataFrame, n_rows: int, noun: str) -> pd.DataFrame:
    cells = []
    for row, is_later in zip(table.itertuples(), table["column"].duplicated(), strict=True):
        if pd.isna(row.level):
            median, low, high = (number(value, ".10g") for value in (row.median, row.q1, row.q3))
            level, value = "", f"{median} ({low} to {high})"
        else:
            level, value = row.level, f"{row.rows:,} ({row.rows / n_rows:.0%})"
        name, gaps = ("", "") if is_later else (row.column, f"{row.missing:,}")
        cells.append((name, level, value, gaps))
    headings = ["Column", "Level", f"Median (IQR), or {noun} (%)", "Missing"]
    return pd.DataFrame(cells, columns=headings)


def _balance(subject: Subject, table: pd.DataFrame) -> Table:
    cells = {
        "Split": table["part"],
        "Least balanced feature": table["column"].astype(object).fillna(""),
        "Its difference\nin SDs": table["difference"].apply(number, form=".2f"),
        subject.counted.capitalize(): table["rows"].map("{:,}".format),
        "Events": [f"{row.events:,} ({row.events / row.rows:.0%})" for row in table.itertuples()],
        "p\nfor the times": table["time_p"].map(p_value),
    }
    caption = (
        f"Balance: each split's {subject.counted} against all others. The p-value is from a "
        "Mann-Whitney test of the observed times."
    )
    if subject.study.landmarks:
        caption += " Each patient has one time, which is cut at the end of their last window."
    if (table["part"] == OTHER).any():
        caption += f" Splits of fewer than {FEWEST_SHOWN} patients are joined."
    return Table(caption, pd.DataFrame(cells), n_text=2, is_folded=len(table) > 10)
