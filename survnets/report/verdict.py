"""Which model to use, in words: the same in the terminal and in the report."""

import pandas as pd

from survnets.errors import listing
from survnets.models.cox import CoxPH
from survnets.models.kaplan_meier import KaplanMeier
from survnets.report.tables import in_words
from survnets.study.results import Comparison

_NO_FEATURES = "Kaplan-Meier, which uses no features"


def cox_of(comparison: Comparison) -> str | None:
    """The scored Cox model; of several, the one called ``cox``, or else the first."""
    names = [name for name in comparison.study.names_of(CoxPH) if name in comparison.contenders]
    return "cox" if "cox" in names else next(iter(names), None)


def describe_verdict(comparison: Comparison) -> str:
    """A few sentences: ``recommended()``, and how it stands to Cox, a baseline and Kaplan-Meier."""
    best, study, marks = comparison.recommended(), comparison.study, comparison.marks
    if best is None:
        return "No model was scored, so none can be recommended."
    if best in marks:
        return f"No model can be recommended. The least bad, {best}, {marks[best]}."
    if best not in comparison.contenders:
        if comparison.contenders:
            return f"No model with features can be recommended. Use {best}, which has none."
        return "Only Kaplan-Meier was scored, which gives everyone the same curve."
    sentences = [f"On these patients, use {best}." if study.is_external else f"Use {best}."]
    sentences.append(_against_cox(comparison, best))
    for rival, gap in _rivals(comparison, best).items():
        if rival == _NO_FEATURES and gap is not None and not _is_win(gap):
            sentences.append(f"Take care: it is not detectably better than {rival}.")
        elif rival not in (_NO_FEATURES, "Cox"):
            sentences.append(f"{_standing(gap, rival)}.")
    return " ".join(sentences)


def describe_evidence(comparison: Comparison) -> list[str]:
    """The differences on which the verdict rests, as one sentence, or none."""
    best, parts = comparison.recommended(), []
    if best is None or best not in comparison.contenders:
        return []
    for rival, gap in _rivals(comparison, best).items():
        if gap is not None:
            cause = f", for cause {gap['cause']}" if pd.notna(gap["cause"]) else ""
            ends = in_words(gap[["value", "lower", "upper"]], "+.4f")
            parts.append(f"from {rival.partition(', which')[0]} by {ends}{cause}")
    opening = f"In prediction error (IBS, with its 95% interval; below 0 is better), {best} differs"
    return [f"{opening} {'; '.join(parts)}."] if parts else []


def _rivals(comparison: Comparison, best: str) -> dict[str, pd.Series | None]:
    """Those of Cox, the baseline and Kaplan-Meier that were scored, each with the gap to it."""
    study, scored = comparison.study, comparison.summary().index
    names = {"Cox": cox_of(comparison)}
    if study.baseline is not None:
        names[f"the existing score {study.baseline.columns[0]}"] = study.baseline_name
    names[_NO_FEATURES] = next(iter(study.names_of(KaplanMeier)), None)
    return {
        rival: _gap(comparison, best, name)
        for rival, name in names.items()
        if name is not None and name in scored and name != best
    }


def _against_cox(comparison: Comparison, best: str) -> str:
    cox = cox_of(comparison)
    if cox is None:
        why = "failed" if comparison.study.names_of(CoxPH) else "was not among the models"
        return f"Cox {why}, so it is not known whether {best} beats it."
    if cox != best:
        gap = _gap(comparison, best, cox)
        is_as_good = gap is not None and not gap["is_clear"] and cox not in comparison.marks
        return _standing(gap, "Cox") + ", which is a fair choice too" * is_as_good + "."
    gaps = {name: _gap(comparison, name, cox) for name in comparison.contenders if name != cox}
    if not gaps:
        return "No other model with features was scored."
    level = [name for name, gap in gaps.items() if gap is not None and not gap["is_clear"]]
    if level:
        return f"No model beats Cox, and there is no detectable difference from {listing(level)}."
    return "No model beats Cox."


def _gap(comparison: Comparison, name: str, against: str) -> pd.Series | None:
    """The difference in IBS: the mean over the causes, or else for the one that both predict."""
    gaps = comparison.differences(against)
    gaps = gaps[(gaps["model"] == name) & (gaps["metric"] == "ibs") & gaps["lower"].notna()]
    return None if gaps.empty else gaps.iloc[0]


def _is_win(gap: pd.Series) -> bool:
    return bool(gap["is_clear"] and gap["value"] < 0)


def _standing(gap: pd.Series | None, rival: str) -> str:
    if gap is None:
        return f"It could not be compared with {rival}"
    if not gap["is_clear"]:
        return f"There is no detectable difference from {rival}"
    return f"It {'beats' if _is_win(gap) else 'does clearly worse than'} {rival}"
