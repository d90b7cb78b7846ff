"""Which model to use, in words: the same in the terminal and in the report."""

from collections.abc import Iterator

import pandas as pd

from survnets.errors import listing
from survnets.models.cox import CoxPH
from survnets.models.kaplan_meier import KaplanMeier
from survnets.models.recalibrated import Recalibrated
from survnets.report.added_value import describe_added_value, describe_later_visits
from survnets.report.tables import in_words, moment, p_text
from survnets.study.counting import count
from survnets.study.held_out import HeldOut
from survnets.study.results import Comparison

_NO_FEATURES = "Kaplan-Meier, which uses no features"
_APPARENT = (
    "These scores are apparent: the models were trained on some or all of these patients. That "
    "flatters them, so there is no verdict."
)
_ORIGIN_UNKNOWN = (
    "These predictions were made elsewhere. The scores are honest only if no model was fitted, "
    "tuned or chosen on the patients that it predicts, which cannot be checked here."
)


def describe_verdict(comparison: Comparison) -> str:
    """Say which model to use, and how it stands to Cox, any baseline and Kaplan-Meier.

    It also says what later visits, inputs or further columns add, and if a Cox model was scored and
    its proportional hazards fail.

    Args:
        comparison: What ``compare`` or ``evaluate`` gave. The model is its ``recommended()``.
    """
    if comparison.study.is_given:
        return _of_given_predictions(comparison)
    if comparison.study.recalibrated_from is not None:
        return _of_recalibration(comparison)
    sentences = [
        _choice(comparison),
        *describe_later_visits(comparison),
        *describe_added_value(comparison),
        *_cox_assumption(comparison),
    ]
    if (n_landmarks := len(comparison.study.landmarks)) > 1:
        sentences.append(f"Scores are means over the {n_landmarks} landmarks.")
    return " ".join(sentences)


def _of_given_predictions(comparison: Comparison) -> str:
    """No advice, since nothing is known of the models."""
    best, faults = comparison.recommended(), comparison.marks
    if best is None or best not in comparison.contenders or best in faults:
        return f"No predictions here pass the checks against {_NO_FEATURES}. {_ORIGIN_UNKNOWN}"
    others = [name for name in comparison.ranking() if name != best]
    gaps = {name: comparison.ibs_difference(best, name) for name in others}
    error = comparison.intervals().query("model == @best and metric == 'ibs'").iloc[0]
    ibs = in_words(error[["value", "lower", "upper"]], ".4f")
    sentences = [f"The error (IBS) of {best} is {ibs}."]
    standings: dict[str, list[str]] = {}
    for name, gap in gaps.items():
        standings.setdefault(_standing(gap, ""), []).append(name)
    sentences += [f"{standing}{listing(names)}." for standing, names in standings.items()]
    return " ".join([*sentences, _ORIGIN_UNKNOWN])


def _of_recalibration(comparison: Comparison) -> str:
    updated, saved = str(comparison.study.chosen), comparison.study.recalibrated_from
    standing = _standing(comparison.ibs_difference(updated, saved), f"{saved} as it was saved")
    sentences = [
        f"{updated} is {saved} with its baseline and slope updated on these patients, and is "
        f"scored by cross-validation. {standing}."
    ]
    if fault := comparison.marks.get(updated):
        sentences.append(f"Even so it {fault}, and should not be used here.")
    if isinstance(model := comparison.models.get(updated), Recalibrated):
        causes = [f" for cause {name}" for name in comparison.causes] or [""]
        slopes = (f"{slope:.2f}{cause}" for slope, cause in zip(model.slopes_, causes, strict=True))
        sentences.append(
            f"The slope is {listing(slopes)}. One below 1 means that the saved model's risks were "
            "too extreme, and one above 1 that they were too close to the average."
        )
    return " ".join([*sentences, *_ratios_before_and_after(comparison)])


def _ratios_before_and_after(comparison: Comparison) -> Iterator[str]:
    study, names = comparison.study, [comparison.study.recalibrated_from, comparison.study.chosen]
    time, causes = study.scoring.main_time, dict(enumerate(comparison.causes, start=1))
    if not set(names) <= set(comparison.summary().index):
        return
    for cause in causes or [None]:
        before, after = (
            HeldOut.of(comparison, str(name)).calibration(time, cause).ratio.value for name in names
        )
        of_cause = "" if cause is None else f" of cause {causes[cause]}"
        if pd.notna(before):
            yield (
                f"Observed over expected events{of_cause} by {moment(time, study.unit)} go from "
                f"{before:.2f} to {after:.2f}."
            )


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
    gap = comparison.ibs_difference(best, _kaplan_meier_of(comparison))
    if gap is not None and not _is_win(gap):
        advice += f", but with care: it is not detectably better than {_NO_FEATURES}"
    sentences = [f"{advice}.", _against_cox(comparison, best)]
    if study.baseline_name in comparison.summary().index:
        gap = comparison.ibs_difference(best, study.baseline_name)
        where = ""
        if (known := study.scoring.baseline_rows) is not None:
            which = "patients who" if study.landmarks else "rows that"
            where = f", on the {count(study.cohort, known.is_known):,} {which} have it"
        sentences.append(f"{_standing(gap, _existing_score(comparison))}{where}.")
    if comparison.causes and causes.isna().any():
        sentences.append("This goes by the mean over the causes; one cause alone may differ.")
    return " ".join(sentences)


def _cox_assumption(comparison: Comparison) -> list[str]:
    test = comparison.cox_assumption if comparison.cox else None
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
        "Cox": comparison.cox,
        _existing_score(comparison): comparison.study.baseline_name,
        "Kaplan-Meier": _kaplan_meier_of(comparison),
        "the model as it was saved": comparison.study.recalibrated_from,
    }
    for rival, name in rivals.items():
        if (gap := comparison.ibs_difference(best, name)) is not None:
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
    cox = comparison.cox
    if cox is None:
        if isinstance(comparison.study.models[best], Recalibrated):
            return "A recalibrated run holds no other model to compare it with."
        why = "failed" if comparison.study.names_of(CoxPH) else "was not among the models"
        return f"Cox {why}, so it is not known whether {best} beats it."
    gaps = {
        name: comparison.ibs_difference(name, cox) for name in comparison.contenders if name != cox
    }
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


def _is_win(gap: pd.Series | None) -> bool:
    return gap is not None and bool(gap["is_clear"] and gap["value"] < 0)


def _standing(gap: pd.Series | None, rival: str) -> str:
    if gap is None:
        return f"It could not be compared with {rival}"
    if not gap["is_clear"]:
        return f"There is no detectable difference from {rival}"
    return f"It {'beats' if _is_win(gap) else 'does clearly worse than'} {rival}"
