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
    rivals, advice = _rivals(comparison, best), f"use {best}"
    scores = comparison.intervals()
    if (causes := scores["cause"][scores["model"] == best]).notna().all():
        advice += f" for cause {causes.iloc[0]}, the one that it predicts"
    if (gap := rivals.pop(_NO_FEATURES, None)) is not None and not _is_win(gap):
        advice += f", but with care: it is not detectably better than {_NO_FEATURES}"
    sentences = [f"On these patients, {advice}." if study.is_external else f"U{advice[1:]}."]
    sentences.append(_against_cox(comparison, best))
    sentences += [f"{_standing(gap, rival)}." for rival, gap in rivals.items() if rival != "Cox"]
    if comparison.causes and causes.isna().any():
        sentences.append("This goes by the mean over the causes; one cause alone may differ.")
    return " ".join(sentences)


def describe_evidence(comparison: Comparison) -> list[str]:
    """The differences on which the verdict rests, in a sentence or two."""
    best, parts = comparison.recommended(), []
    if best is None or best not in comparison.contenders:
        return []
    for rival, gap in _rivals(comparison, best).items():
        if gap is not None:
            cause = f", for cause {gap['cause']}" if pd.notna(gap["cause"]) else ""
            ends = in_words(gap[["value", "lower", "upper"]], "+.4f")
            parts.append(f"from {rival.partition(', which')[0]} by {ends}{cause}")
    widened = ", widened for the number of models" * (len(comparison.contenders) > 1)
    opening = (
        f"In prediction error (IBS; below 0 is better; 95% intervals{widened}), {best} differs"
    )
    sentences = [f"{opening} {'; '.join(parts)}."] if parts else []
    sound = _sound(comparison)
    if best in sound and (ahead := sound[: sound.index(best)]):
        sentences.append(
            f"The error of {listing(ahead)} is lower, but not detectably. The blend is then "
            "preferred, since the lowest of several errors is partly luck."
        )
    return sentences


def _sound(comparison: Comparison) -> list[str]:
    """The unmarked models with features, best first."""
    names = set(comparison.contenders) - set(comparison.marks)
    return [name for name in comparison.ranking() if name in names]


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
    gaps = {name: _gap(comparison, name, cox) for name in comparison.contenders if name != cox}
    if cox != best:
        gap, standing = gaps[best], _standing(gaps[best], "Cox")
        if gap is None or gap["is_clear"] or cox in comparison.marks:
            return f"{standing}."
        winners = [name for name in _sound(comparison) if _is_win(gaps.get(name))]
        if winners:
            return f"{standing}, although Cox is beaten by {listing(winners)}."
        return f"{standing}, which is a fair choice too."
    if not gaps:
        return "No other model with features was scored."
    # A model of one cause has no mean over the causes, and so may win there and not be chosen.
    if winners := [name for name in _sound(comparison) if _is_win(gaps.get(name))]:
        return f"For the one cause that it predicts, {listing(winners)} beats Cox."
    level = [name for name, gap in gaps.items() if gap is not None and not gap["is_clear"]]
    if level:
        return f"No model beats Cox, and there is no detectable difference from {listing(level)}."
    return "No model beats Cox."


def _gap(comparison: Comparison, name: str, against: str) -> pd.Series | None:
    """The difference in IBS: the mean over the causes, or else for the one that both predict."""
    gaps = comparison.differences(against)
    gaps = gaps[(gaps["model"] == name) & (gaps["metric"] == "ibs") & gaps["lower"].notna()]
    return None if gaps.empty else gaps.iloc[0]


def _is_win(gap: pd.Series | None) -> bool:
    return gap is not None and bool(gap["is_clear"] and gap["value"] < 0)


def _standing(gap: pd.Series | None, rival: str) -> str:
    if gap is None:
        return f"It could not be compared with {rival}"
    if not gap["is_clear"]:
        return f"There is no detectable difference from {rival}"
    return f"It {'beats' if _is_win(gap) else 'does clearly worse than'} {rival}"
