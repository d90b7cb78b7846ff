"""The part of an analysis that may leave its folder: what a paper could print."""

import re
from collections.abc import Collection

import pandas as pd

from survnets.analyses.base import Analysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.io.columns import labels
from survnets.study.subgroups import FEWEST_SHOWN

_GROUP_COLUMNS = ["group", "against", "first", "second"]
_COUNT_COLUMNS = ["n", "patients", "subjects", "grew"]


def shareable(findings: Findings, analysis: Analysis, sample: Sample) -> Findings:
    """Keep the tables and figures that the analysis lists, less all that shows a few patients.

    Notes are left out, since they may quote a patient's identifier or time.
    """
    small = _small_groups(findings, sample) if analysis.reads_data else set()
    if small and sample.by is None:
        return Findings()
    tables, undrawn = {}, set[str | None](small)
    for name in findings.tables.keys() & analysis.shared_tables:
        table = findings.as_in_file(name)
        is_rare = _shows_a_rare_level(table, sample)
        if is_rare.any():
            undrawn |= set(table["group"][is_rare] if "group" in table else sample.group)
        is_small = table.filter(_GROUP_COLUMNS).isin(small).any(axis=1)
        if len(kept := table[~(is_small | is_rare)]):
            tables[name] = kept
    if undrawn:
        undrawn.add(None)  # the figures of all groups together
    figures = {
        name: figure
        for name, figure in findings.figures.items()
        if name.startswith(analysis.shared_figures) and findings.group_of.get(name) not in undrawn
    }
    metrics = {
        name: value
        for name, value in findings.metrics.items()
        if findings.group_of.get(name) not in small
    }
    return Findings(tables, figures, metrics=metrics)


def _small_groups(findings: Findings, sample: Sample) -> set[str]:
    """Those with few patients: in all, among the rows that were fitted, or in a tree's leaf."""
    small = _few(sample.patients, sample.group)
    for table in findings.tables.values():
        is_few = (table.filter(_COUNT_COLUMNS) < FEWEST_SHOWN).any(axis=1)
        if "group" in table:
            small |= set(table["group"][is_few])
        elif is_few.any():
            small |= set(sample.group)
        for side in ("first", "second"):
            if f"n_{side}" in table:
                small |= set(table[side][table[f"n_{side}"] < FEWEST_SHOWN])
    return small


def _few(patients: pd.Series, label: pd.Series) -> set[str]:
    counts = patients.groupby(label, observed=True).nunique()
    return set(counts.index[counts < FEWEST_SHOWN])


def _shows_a_rare_level(table: pd.DataFrame, sample: Sample) -> pd.Series:
    """For each row of coefficients, whether its term is a level that few patients have."""
    is_rare = pd.Series(False, table.index)
    if "term" not in table:
        return is_rare
    group = table["group"] if "group" in table else pd.Series("", table.index)
    for label, terms in table["term"].groupby(group):
        cells = sample.cells[sample.group == label] if "group" in table else sample.cells
        all_terms = "\n".join(terms.unique())
        for column in (name for name in cells if name in all_terms):
            level = labels(cells[column]).set_axis(cells.index)
            if rare := _few(sample.patients[cells.index], level):
                is_rare[terms.index] |= terms.str.contains(_pattern(column, rare))
    return is_rare


def _pattern(column: str, levels: Collection[str]) -> str:
    """Matches ``siteB``, ``C(site, ref=A)B``, ``siteB:age`` and ``shape(siteB)``."""
    any_level = "|".join(map(re.escape, levels))
    return rf"{re.escape(column)}`?(?:(?:,[^)]*)?\))?(?:{any_level})(?:$|[:)])"
