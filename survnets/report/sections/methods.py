"""The methods as a paper would give them, written from the comparison's own settings."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from survnets.data.encoding import Encoder
from survnets.errors import listing
from survnets.metrics import SCORES
from survnets.models.base import Model
from survnets.models.cox import CoxPH
from survnets.models.search import Search
from survnets.models.space import Space
from survnets.outcome import has
from survnets.report.checklist import remaining_items
from survnets.report.page import Blocks, Data, Subject, Table, Text
from survnets.report.tables import describe_design, time_text
from survnets.study.intervals import refit_inflation
from survnets.study.plan import BASELINE, Study
from survnets.study.software import versions

_KINDS = {
    "Blend": "a weighted blend",
    "CoxPH": "Cox regression",
    "DeepHit": "the DeepHit network",
    "DeepSurv": "the DeepSurv network",
    "FineGray": "Fine-Gray regression",
    "HazardNet": "a piecewise-constant hazard network",
    "KaplanMeier": "the curve of all patients, without features",
    "Parametric": "parametric regression",
    "ParametricNet": "a parametric network",
    "ProportionalOdds": "proportional-odds regression with a ridge penalty",
    "PycoxDeepHit": "pycox's DeepHit",
    "PycoxDeepSurv": "pycox's DeepSurv",
    "RandomSurvivalForest": "a random survival forest",
    "SksurvBoosting": "scikit-survival's gradient boosting",
    "SksurvCoxnet": "scikit-survival's elastic-net Cox",
    "SksurvForest": "scikit-survival's random survival forest",
}
_ELSEWHERE = ("n_jobs", "encoder", "members")  # told of in other places, or of no effect


def blocks(subject: Subject) -> Blocks:
    """Write the methods, every model's settings, and what remains for the author."""
    study = subject.study
    landmark = [f"All {subject.facts['Landmark']}."] if "Landmark" in subject.facts else []
    yield Text(" ".join([*_data(study), *landmark, *_models(study)]))
    yield Text(" ".join(_scoring(subject)))
    software = ", ".join(f"{name} {number}" for name, number in versions().items())
    yield Text(f"The software was {software}. The random seed was {study.scoring.seed}.")
    if subject.command:
        yield Text("This repeats the run, in the folder that holds the files it names:")
        yield Text(subject.command, "code")
    settings = pd.DataFrame(
        [(name, _settings(model)) for name, model in _with_members(study.models)],
        columns=["Model", "Settings"],
    )
    yield Data("settings", settings.rename(columns=str.lower))
    yield Table("Every model's settings", settings, n_text=2, is_folded=True)
    yield Text("What remains for the author", "heading")
    items = pd.DataFrame(remaining_items(subject).items(), columns=["Items", "To be written"])
    yield Data("tripod_ai", items.set_axis(["items", "to_be_written"], axis=1))
    caption = (
        "Items of TRIPOD+AI (Collins et al., BMJ 2024) that no software can supply. This report "
        "gives material for the rest."
    )
    yield Table(caption, items, n_text=2)


def _data(study: Study) -> Iterator[str]:
    cohort = study.cohort
    y, n_groups = cohort.y, cohort.groups.max() + 1
    yield (
        f"We analysed {len(y):,} rows with {y['event'].sum():,} events and {cohort.X.shape[1]:,} "
        f"candidate predictors, using {describe_design(study)}."
    )
    if cohort.causes:
        yield f"The causes {_joined(list(cohort.causes))} were treated as competing risks."
    if has(y, "entry"):
        yield "Patients were at risk from their entry, and predictions were scored given entry."
    if (is_validation := study.splits[0].validation) is not None:
        yield (
            f"There were {(~is_validation).sum():,} training, {is_validation.sum():,} validation "
            f"and {len(study.splits[0].test):,} test rows."
        )
    if study.scheme is not None:
        yield "Splits were stratified by event and time."
    if n_groups < len(y):
        yield f"The rows of each of the {n_groups:,} patients or groups were kept together."


def _models(study: Study) -> Iterator[str]:
    models = {name: model for name, model in study.models.items() if name != study.baseline_name}
    described = [f"{name} ({_kind(model)})" for name, model in models.items()]
    yield f"The models were {_joined(described)}."
    if study.is_external:
        yield "They were applied as saved, with their own preprocessing, and were not updated."
    else:
        plain = [_unsearched(model) for _, model in _with_members(models)]
        encoders = [model.encoder or Encoder() for model in plain if hasattr(model, "encoder")]
        if gaps := list(dict.fromkeys(map(_filling, encoders))):
            yield (
                "Numbers were standardised and categories coded as indicators. A missing value "
                f"took {'; or, by model, '.join(gaps)}."
            )
        tuned: dict[str, list[str]] = {}
        for name, search in models.items():
            if isinstance(search, Search):
                size = "" if search.strategy == "grid" else f" of {search.n_trials} trials"
                how = f"{search.strategy} search{size}, for the best {SCORES[search.metric].label}"
                tuned.setdefault(how, []).append(name)
        yield from (f"We tuned {_joined(names)} by {how}." for how, names in tuned.items())
        yield "All preprocessing, stopping and tuning used only the training rows of each split."
    if study.baseline is not None:
        if not study.is_external:
            where = "in each split"
        elif hasattr(study.models[BASELINE], "follow_up_"):
            where = "on the development data"
        else:
            where = "on these same patients, which favours it a little"
        yield f"The baseline was a Cox model of {study.baseline.columns[0]} alone, fitted {where}."


def _scoring(subject: Subject) -> Iterator[str]:
    study, grid = subject.study, subject.comparison.grid
    yield (
        "We measured discrimination by Harrell's, Uno's and Antolini's C and by the "
        "cumulative/dynamic AUC, and error by the Brier score, integrated from time "
        f"{time_text(grid.start)} to {time_text(grid.horizon)}."
    )
    if len(study.splits) > 1:
        weighted = ", weighted by their rows" if study.fold_weights.nunique() > 1 else ""
        yield f"Each score is the mean over the folds{weighted}."
    yield (
        "Censoring was handled by inverse probability weights from the Kaplan-Meier curve of "
        "censoring, which assumes that censoring does not depend on the predictors."
    )
    yield "The 95% intervals came from the infinitesimal jackknife over patients."
    if (inflation := refit_inflation(study.splits)) > 1:
        yield (
            f"Variances were multiplied by {inflation:.2f} to allow for refitting (Nadeau and "
            "Bengio 2003)."
        )
    yield (
        "Differences between models were paired, and their intervals adjusted by Bonferroni's rule "
        "for the number of models compared."
    )
    n_rounds = study.scoring.n_tested // len(next(iter(subject.held_out.values())).rows)
    repeat = " of the first repeat" if n_rounds > 1 else ""
    yield (
        f"Calibration and net benefit at time {_joined(list(map(time_text, grid.quoted)))} were "
        f"assessed on the held-out predictions{repeat}. The "
        "calibration slope and curve came from weighted logistic regression on the predicted log "
        "odds, the curve with a restricted cubic spline. Whole curves were tested by D-calibration "
        "(Haider et al. 2020)."
    )
    if not subject.why_unexplained():
        yield "Importance was the rise in the Brier score on permuting a held-out column."


def _unsearched(model: Model) -> Model:
    return model.model if isinstance(model, Search) else model


def _space(model: Model) -> Space:
    if not isinstance(model, Search):
        return {}
    return model.shipped_space() if model.space is None else model.space


def _kind(model: Model) -> str:
    plain = _unsearched(model)
    kind = _KINDS.get(type(plain).__name__, type(plain).__name__)
    if isinstance(plain, CoxPH) and (plain.alpha or "alpha" in _space(model)):
        kind += " with a ridge penalty"
    return f"{kind} of {_joined(list(plain.parts))}" if plain.parts else kind


def _filling(encoder: Encoder) -> str:
    category = "the commonest level" if encoder.categories == "mode" else "the nearest row's value"
    within = f" within its group of {encoder.group_by}" if encoder.group_by else ""
    return f"the {encoder.numbers}{within} for a number, and {category} for a category"


def _with_members(models: Mapping[str, Model], prefix: str = "") -> Iterator[tuple[str, Model]]:
    for name, model in models.items():
        yield prefix + name, model
        yield from _with_members(model.parts, f"{prefix}{name}: ")


def _settings(model: Model) -> str:
    space, settings = _space(model), _unsearched(model).get_params(deep=False)
    fixed = _assignments({key: value for key, value in settings.items() if key not in space})
    if isinstance(model, Search):
        return f"{fixed}; searched over {_assignments(space)}"
    return fixed or "none"


def _assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={json.dumps(value, default=repr, ensure_ascii=False)}".replace('"', "")
        for key, value in settings.items()
        if key not in _ELSEWHERE
    )


def _joined(words: list[str]) -> str:
    return f"{listing(words[:-1], 40)} and {words[-1]}" if len(words) > 1 else "".join(words)
