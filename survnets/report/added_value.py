"""What later visits, inputs or further columns add to a model that lacks them."""

import pandas as pd

from survnets.data.derived import source_column, summary_in
from survnets.data.inputs import input_forms
from survnets.errors import listing
from survnets.models.kaplan_meier import KaplanMeier
from survnets.report.tables import in_words
from survnets.study.results import Comparison
from survnets.study.searches import unsearched


def describe_added_value(comparison: Comparison) -> list[str]:
    """Say what the inputs add to the table, and what further columns add to each kind of model."""
    study = comparison.study
    if study.is_apparent or study.is_given:
        return []
    contenders = [name for name in comparison.ranking() if name in comparison.contenders]
    columns = {name: study.columns_of(name) for name in contenders}
    inputs = _input_columns(study.cohort.X)
    sentences = _of_inputs(comparison, columns, inputs)
    for narrow in columns:
        wider = [
            name
            for name in columns
            if _kind(comparison, name) is _kind(comparison, narrow)
            and set(columns[name]) > set(columns[narrow])
        ]
        if wider:
            extra = [column for column in columns[wider[0]] if column not in columns[narrow]]
            is_told = set(extra) <= set(inputs) and not set(columns[narrow]) & set(inputs)
            if not is_told:
                sentences.append(_of_columns(comparison, wider[0], narrow, extra))
    return sentences


def describe_later_visits(comparison: Comparison) -> list[str]:
    """Say what the later visits add to the first, if a model was fitted both ways."""
    name, copy = comparison.study.first_visit_of, comparison.study.first_visit_name
    if name is None or copy is None:
        return []
    subject = f"{name} differs from {copy}, its copy that sees only the first visit,"
    return [_gain(comparison, name, copy, "the later visits", subject)]


def _input_columns(X: pd.DataFrame) -> list[str]:
    """Those of files or texts, and those that a pretrained model made of one."""
    forms = input_forms(X)
    embedded = [name for name in X if source_column(name) != name and not summary_in(name)]
    return [name for name in X if name in forms or name in embedded]


def _kind(comparison: Comparison, name: str) -> type:
    return type(unsearched(comparison.study.models[name]))


def _of_inputs(
    comparison: Comparison, columns: dict[str, list[str]], inputs: list[str]
) -> list[str]:
    """``columns`` are those of each model with features, best first."""
    study = comparison.study
    if len(inputs) in (0, study.cohort.X.shape[1]) or not columns:
        return []
    users = [name for name in columns if set(columns[name]) & set(inputs)]
    if not users:
        return [f"No model used {_named('input', inputs)}."]
    used = _named("input", [name for name in columns[users[0]] if name in inputs])
    if len(users) == len(columns):
        return [
            f"No model used the table alone, so the gain from {used} is not known. Add one that "
            "is held to the table's columns."
        ]
    # Where the table tells nothing, beating a model that overfits it would be no gain.
    rivals = {*columns, *study.names_of(KaplanMeier)} - set(users)
    rival = next(name for name in comparison.ranking() if name in rivals)
    best = f"{users[0]}, the best model with inputs, differs from {rival}, the best without,"
    return [_gain(comparison, users[0], rival, f"adding {used} to the table", best)]


def _of_columns(comparison: Comparison, wide: str, narrow: str, extra: list[str]) -> str:
    addition = f"adding {_named('column', extra)} to {narrow}"
    return _gain(comparison, wide, narrow, addition, f"{wide} differs from it")


def _gain(comparison: Comparison, name: str, against: str, addition: str, subject: str) -> str:
    gap = comparison.ibs_difference(name, against)
    if gap is None:
        return f"The gain from {addition} could not be measured."
    finding = "no detectable gain"
    if gap["is_clear"]:
        finding = "a clear gain" if gap["value"] < 0 else "a clear loss"
    cause = f" for cause {gap['cause']}" if pd.notna(gap["cause"]) else ""
    ends = in_words(gap[["value", "lower", "upper"]], "+.4f")
    return f"There is {finding} from {addition}: in IBS{cause}, {subject} by {ends}."


def _named(noun: str, columns: list[str]) -> str:
    names = list(dict.fromkeys(map(source_column, columns)))
    return f"the {noun}{'s' if len(names) > 1 else ''} {listing(names, 4)}"
