"""Which model to use, in words: the same in the terminal and in the report."""

import pandas as pd

from survnets.errors import listing
from survnets.models.cox import CoxPH
from survnets.models.kaplan_meier import KaplanMeier
from survnets.report.tables import in_words, p_text
from survnets.study.results import Comparison

_NO_FEATURES = "Kaplan-Meier, which uses no features"
_APPARENT = (
    "These scores are apparent: the models were trained on some or all of these patients. That "
    "flatters them, so there is no verdict."
)


def cox_of(comparison: Comparison) -> str | None:
    """Name the scored Cox model: of several, the first without a search or a penalty, if any."""
    models = comparison.study.models
    names = [name for name in comparison.study.names_of(CoxPH) if name in comparison.contenders]
    plain = [name for name in names if isinstance(cox := models[name], CoxPH) and not cox.alpha]
    return next(iter(plain or names), None)


def describe_verdict(comparison: Comparison) -> str:
    """Say which model to use, and how it stands to Cox, any baseline and Kaplan-Meier.

    It also says if a Cox model was scored and its proportional hazards fail.

    Args:
        comparison: What ``compare`` or ``evaluate`` gave. The model is its ``recommended()``.
    """
    return " ".join([_choice(comparison), *_cox_assumption(comparison)])


def _choice(comparison: Comparison) -> str:
    best, study, faults = comparison.recommended(), comparison.study, comparison.marks
    if study.is_apparent:
        return _APPARENT
    judged = f"This judges {study.chosen}, which was chosen before these patients were seen"
    if study.chosen is not None and (best in faults or best not in comparison.contenders):
        fault = "could not be scored" if best is None else faults.get(best, "uses no features")
        return f"{judged}. It {fault}."
    if best is None:
        return "No model was scored, so none can be recommended."
    if best in faults:
        return f"No model can be recommended. The least bad, {best}, {faults[best]}."
    if best not in comparison.contenders:
        if comparison.contenders:
            return f"No model with features can be recommended. Use {best}, which has none."
        return "Only Kaplan-Meier was scored, which gives everyone the same curve."
    advice = f"Use {best}" if study.chosen is None else f"{judged}. Here it can be used"
    scores = comparison.intervals()
    if (causes := scores["cause"][scores["model"] == best]).notna().all():
        advice += f" for cause {causes.iloc[0]}, the one that it predicts"
    gap = _gap(comparison, best, _kaplan_meier_of(comparison))
    if gap is not None and not _is_win(gap):
        advice += f", but with care: it is not detectably better than {_NO_FEATURES}"
    sentences = [f"{advice}.", _against_cox(comparison, best)]
    if study.baseline_name in comparison.summary().index:
        gap = _gap(comparison, best, study.baseline_name)
        known = study.scoring.baseline_rows
        where = "" if known is None else f", on the {known.count:,} rows that have it"
        sentences.append(f"{_standing(gap, _existing_score(comparison))}{where}.")
    if comparison.causes and causes.isna().any():
        sentences.append("This goes by the mean over the causes; one cause alone may differ.")
    return " ".join(sentences)


def _cox_assumption(comparison: Comparison) -> list[str]:
    test = comparison.cox_assumption if cox_of(comparison) else None
    if test is None or not test.fails:
        return []
    cause = "" if test.cause is None else f" for cause {test.cause}"
    return [
        f"Cox assumes proportional hazards, which fail here{cause} ({p_text(test.p_value)}): the "
        f"effect of {test.column} changes most clearly with time."
    ]


def describe_evidence(comparison: Comparison) -> list[str]:
    """Give the differences on which the verdict rests, in a sentence or two."""
    best, parts, sentences = comparison.recommended(), [], []
    if best is None or best not in comparison.contenders or comparison.study.is_apparent:
        return []
    rivals = {
        "Cox": cox_of(comparison),
        _existing_score(comparison): comparison.study.baseline_name,
        "Kaplan-Meier": _kaplan_meier_of(comparison),
    }
    for rival, name in rivals.items():
        if (gap := _gap(comparison, best, name)) is not None:
            cause = f", for cause {gap['cause']}" if pd.notna(gap["cause"]) else ""
            ends = in_words(gap[["value", "lower", "upper"]], "+.4f")
            parts.append(f"from {rival} by {ends}{cause}")
    if parts:
        widened = ", widened for the number of models" if len(comparison.contenders) > 1 else ""
        sentences.append(
            f"In prediction error (IBS; below 0 is better; 95% intervals{widened}), {best} differs "
            f"{'; '.join(parts)}."
        )
    sound = _sound(comparison)
    if comparison.study.chosen is None and best in sound and (ahead := sound[: sound.index(best)]):
        sentences.append(
            f"The error of {listing(ahead)} is lower, but not detectably. The blend is then "
            "preferred, since the lowest of several errors is partly luck."
        )
    return sentences


def _sound(comparison: Comparison) -> list[str]:
    """The models with features against which nothing speaks, best first."""
    names = set(comparison.contenders) - set(comparison.marks)
    return [name for name in comparison.ranking() if name in names]


def _kaplan_meier_of(comparison: Comparison) -> str | None:
    return next(iter(comparison.study.names_of(KaplanMeier)), None)


def _existing_score(comparison: Comparison) -> str:
    baseline = comparison.study.baseline
    return "" if baseline is None else f"the existing score {baseline.columns[0]}"


def _against_cox(comparison: Comparison, best: str) -> str:
    cox = cox_of(comparison)
    if cox is None:
        why = "failed" if comparison.study.names_of(CoxPH) else "was not among the models"
        return f"Cox {why}, so it is not known whether {best} beats it."
    gaps = {name: _gap(comparison, name, cox) for name in comparison.contenders if name != cox}
    winners = [name for name in _sound(comparison) if _is_win(gaps.get(name))]
    if cox != best:
        gap, standing = gaps[best], _standing(gaps[best], "Cox")
        if gap is None or gap["is_clear"] or cox in comparison.marks:
            return f"{standing}."
        if winners:
            return f"{standing}, although Cox is beaten by {listing(winners)}."
        return f"{standing}, which is a fair choice too."
    if not gaps:
        return "No other model with features was scored."
    if winners and comparison.study.chosen is not None:
        return f"On these patients it is beaten by {listing(winners)}."
    # A model of one cause has no mean over the causes, and so may win there and not be chosen.
    if winners:
        return f"For the one cause that it predicts, {listing(winners)} beats Cox."
    level = [name for name, gap in gaps.items() if gap is not None and not gap["is_clear"]]
    if level:
        return f"No model beats Cox, and there is no detectable difference from {listing(level)}."
    return "No model beats Cox."


def _gap(comparison: Comparison, name: str, against: str | None) -> pd.Series | None:
    """The difference in IBS: the mean over the causes, or else for the one that both predict."""
    if against is None or against not in comparison.summary().index:
        return None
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
