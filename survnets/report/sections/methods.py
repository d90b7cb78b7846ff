"""The methods as a paper would give them, written from the comparison's own settings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from survnets.data.derived import summary_in
from survnets.data.encoding import Encoder
from survnets.data.inputs import input_forms, without_inputs
from survnets.errors import listing
from survnets.metrics import SCORES
from survnets.models.base import Model
from survnets.models.cox import CoxPH
from survnets.models.recalibrated import Frozen, Recalibrated
from survnets.models.search import Search
from survnets.models.sksurv_estimator import SksurvEstimator
from survnets.report.checklist import remaining_items
from survnets.report.model_text import describe_backbones, setting_text
from survnets.report.page import Blocks, Data, Subject, Table, Text, template_environment
from survnets.report.scope import describe_baseline_rows
from survnets.report.tables import describe_design, describe_grid, describe_inputs, p_text
from survnets.study.counting import each_patient_once, splits_of_patients
from survnets.study.intervals import refit_inflation
from survnets.study.plan import Study
from survnets.study.searches import space_of, unsearched
from survnets.study.software import versions

_KINDS = {
    "Blend": "a weighted blend",
    "CoxPH": "Cox regression",
    "DeepHit": "the DeepHit network",
    "DeepSurv": "the DeepSurv network",
    "FineGray": "Fine-Gray regression",
    "HazardNet": "a piecewise-constant hazard network",
    "KaplanMeier": "the curve of all patients, without features",
    "LogisticHazard": "a discrete-time logistic-hazard network",
    "MTLR": "a multi-task logistic regression network",
    "Parametric": "parametric regression",
    "ParametricNet": "a parametric network",
    "CoxNet": "Cox regression with an elastic net, tuned on inner folds",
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
    for paragraph in _prose(subject).split("\n\n"):
        yield Text(" ".join(paragraph.split()))
    if subject.command:
        yield Text("This repeats the run, in the folder that holds the files it names:")
        yield Text(subject.command, "code")
    if not subject.study.is_given:
        X = subject.study.cohort.X
        models = _with_members(subject.study.models, X)
        settings = pd.DataFrame(
            [(name, _settings(model, X)) for name, model in models], columns=["Model", "Settings"]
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


def _prose(subject: Subject) -> str:
    study, X = subject.study, subject.study.cohort.X
    yardsticks = (study.baseline_name, study.first_visit_name)
    models = {name: model for name, model in study.models.items() if name not in yardsticks}
    plain = [unsearched(model) for _, model in _with_members(models, X)]
    encoded = [
        model
        for model in plain
        if hasattr(model, "encoder") and not getattr(model, "takes_raw_table", False)
    ]
    encoders = [model.encoder or Encoder() for model in encoded]
    # A formula has only the terms that it names, and so no flags for gaps.
    flagging = [
        encoder.flag_gaps and getattr(model, "formula", None) is None
        for model, encoder in zip(encoded, encoders, strict=True)
    ]
    backbones = {
        name: describe_backbones(unsearched(model), X) for name, model in _with_members(models, X)
    }
    searches: dict[str, list[str]] = {}
    for name, model in models.items():
        if isinstance(model, Search):
            size = "" if model.strategy == "grid" else f" of {model.n_trials} trials"
            how = f"{model.strategy} search{size}, for the best {SCORES[model.metric].label}"
            searches.setdefault(how, []).append(name)
    templates = template_environment()
    templates.filters.update(
        joined=_joined, thousands="{:,}".format, time=subject.moment, p_text=p_text
    )
    return templates.get_template("methods.txt.jinja").render(
        subject=subject,
        study=study,
        cohort=each_patient_once(study.cohort),
        split=splits_of_patients(study.cohort, study.splits)[0],
        has_summaries=any(map(summary_in, X)),
        kept_summaries=[] if study.is_external else _kept_summaries(subject),
        design=describe_design(study),
        names=list(models),
        models=[f"{name} ({_kind(model, X)})" for name, model in models.items()],
        formulas=_formulas(study, models),
        inputs=describe_inputs(X),
        backbones={name: parts for name, parts in backbones.items() if parts},
        scored_at=describe_grid(study.scoring.grid, study.unit),
        fillings=[_filling(encoder) for encoder in encoders if study.cohort.features.shape[1]],
        has_flags=any(flagging) and study.cohort.features.isna().to_numpy().any(),
        searches=searches,
        inflation=refit_inflation(study.splits),
        n_repeats=study.scoring.n_tested // len(next(iter(subject.held_out.values())).rows),
        baseline_rows=describe_baseline_rows(study),
        has_cox=subject.comparison.cox is not None,
        versions=versions(),
    )


def _formulas(study: Study, models: Mapping[str, Model]) -> dict[str, str]:
    """Of each model or member that has one. An update has that of the saved model."""
    if (saved := study.recalibrated_from) is not None:
        models = {saved: models[saved]}
    formulas = {}
    for name, model in _with_members(models, study.cohort.X):
        if formula := getattr(unsearched(_as_trained(model)), "formula", None):
            formulas[name] = formula
    return formulas


def _kept_summaries(subject: Subject) -> list[str]:
    """Those of past visits that pass the test in a fit of all columns on all rows."""
    return [name for name in subject.study.cohort.screened.X if summary_in(name)]


def _as_trained(model: Model) -> Model:
    """The model within any recalibrations."""
    return _as_trained(model.model) if isinstance(model, Frozen) else model


def _kind(model: Model, X: pd.DataFrame) -> str:
    plain = unsearched(model)
    if isinstance(plain, Frozen):
        state = "recalibrated" if isinstance(plain, Recalibrated) else "as it was saved"
        return f"{_kind(plain.model, X)}, {state}"
    kind = _KINDS.get(type(plain).__name__, type(plain).__name__)
    if isinstance(plain, CoxPH) and (plain.alpha or "alpha" in space_of(model)):
        kind += " with a ridge penalty"
    if isinstance(plain, SksurvEstimator):
        last = plain.estimator[-1] if plain.takes_raw_table else plain.estimator
        kind = f"scikit-survival's {type(last).__name__}"
        if plain.takes_raw_table:
            kind += ", in a pipeline with its own preprocessing"
    if plain.parts:
        kind += f" of {_joined(list(_members(plain, X)))}"
    columns = plain.columns or model.columns
    return f"{kind}, on {listing(columns)} alone" if columns else kind


def _filling(encoder: Encoder) -> str:
    category = "the commonest level" if encoder.categories == "mode" else "the nearest row's value"
    within = f" within its group of {encoder.group_by}" if encoder.group_by else ""
    return f"the {encoder.numbers}{within} for a number, and {category} for a category"


def _members(model: Model, X: pd.DataFrame) -> Mapping[str, Model]:
    """On a table of inputs alone, a blend fits only those that take inputs."""
    if not model.parts or without_inputs(X[model.usable_columns(X)]).shape[1]:
        return model.parts
    return {name: part for name, part in model.parts.items() if unsearched(part).takes_inputs}


def _with_members(
    models: Mapping[str, Model], X: pd.DataFrame, prefix: str = ""
) -> Iterator[tuple[str, Model]]:
    for name, model in models.items():
        yield prefix + name, model
        yield from _with_members(_members(_as_trained(model), X), X, f"{prefix}{name}: ")


def _settings(model: Model, X: pd.DataFrame) -> str:
    model = _as_trained(model)
    space, plain = space_of(model), unsearched(model)
    if hasattr(plain, "with_defaults"):  # a network's depend on whether it has a backbone
        plain = plain.with_defaults(has_inputs=bool(input_forms(X[plain.usable_columns(X)])))
    unused = ("columns", "start_from", *plain.unbuilt)
    settings = {
        key: value
        for key, value in plain.get_params(deep=False).items()
        if key not in unused or value not in (None, {})
    }
    if "inner_folds" in settings and unsearched(model).holds_out_one_part(X):
        settings["inner_folds"] = "one held-out part"
    fixed = _assignments({key: value for key, value in settings.items() if key not in space})
    if isinstance(model, Search):
        return f"{fixed}; searched over {_assignments(space)}"
    return fixed or "none"


def _assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        _assignment(key, value) for key, value in settings.items() if key not in _ELSEWHERE
    )


def _assignment(key: str, value: Any) -> str:
    """Columns and formulas may hold a slash, and are no paths."""
    if key == "columns":
        return f"columns=[{listing(value, 40)}]"
    return f"{key}={value if key == 'formula' and value else setting_text(value)}"


def _joined(words: Sequence[str]) -> str:
    return f"{listing(words[:-1], 40)} and {words[-1]}" if len(words) > 1 else "".join(words)
