"""Bringing what an earlier release stored up to today's format. All of it is plain data.

Format 1 named each class as the source did, had a class of its own for each kind of encoded column,
and gave a model no schema.
"""

from typing import Any

import numpy as np

from survnets.errors import SurvnetsError

FORMAT = 2

_DECLARED_NAMES = {
    "Blend": "blend",
    "Borrowed": "borrowed",
    "CoarseHead": "coarse_head",
    "CoxHead": "cox_head",
    "CoxPH": "cox",
    "Cure": "cure",
    "DeepHit": "deephit",
    "DeepHitHead": "deephit_head",
    "DeepSurv": "deepsurv",
    "Design": "design",
    "Embedding": "embedding",
    "Encoder": "encoder",
    "Encoding": "encoding",
    "Ensemble": "ensemble",
    "Exponential": "exponential",
    "FineGray": "fine_gray",
    "Forest": "trees",
    "FormulaVariable": "variable",
    "Gamma": "gamma",
    "GeneralizedF": "generalized_f",
    "GeneralizedGamma": "generalized_gamma",
    "GeneralizedLogLogistic": "generalized_loglogistic",
    "Gompertz": "gompertz",
    "HazardHead": "hazard_head",
    "HazardNet": "hazard_net",
    "KaplanMeier": "kaplan_meier",
    "LinearPredictors": "linear_predictors",
    "LogLogistic": "loglogistic",
    "LogNormal": "lognormal",
    "Mixture": "mixture",
    "Network": "network",
    "Parametric": "parametric",
    "ParametricHead": "parametric_head",
    "ParametricNet": "parametric_net",
    "ProportionalOdds": "odds",
    "RandomSurvivalForest": "forest",
    "Range": "range",
    "Rayleigh": "rayleigh",
    "Search": "search",
    "Shifted": "shifted",
    "Weibull": "weibull",
}


def require_readable(stored_format: int, what: Any) -> None:
    """Refuse ``what`` a later release has stored."""
    if stored_format > FORMAT:
        raise SurvnetsError(
            f"{what} has format {stored_format}, and this survnets reads up to format {FORMAT}. "
            "Upgrade survnets."
        )


def migrate_model(stored_format: int, description: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The description of a saved model in today's format. ``arrays`` gains any that it needs."""
    return _from_format_1(description, arrays) if stored_format == 1 else description


def migrate_run(stored_format: int, record: dict[str, Any]) -> dict[str, Any]:
    """The content of ``run.json`` in today's format."""
    if stored_format > 1:
        return record
    settings = record.pop("source")
    medians, extents = settings.pop("medians", {}), {}
    for name, (low, high) in settings.pop("ranges").items():
        # Only positive columns had their median kept. One that starts at 0 may be mostly 0.
        median = medians.get(name, 0 if low == 0 else (low + high) / 2)
        extents[name] = {"low": low, "median": median, "high": high}
    del settings["categorical"]
    levels = settings.pop("levels")
    schema = {
        "columns": settings.pop("features"),
        "levels": levels,
        "shares": _equal_shares(levels),
        "extents": extents,
    }
    labels = settings.pop("event_labels")
    settings |= dict.fromkeys(["censored", "inputs", "image_size", "embed", "per_patient", "visit"])
    if settings["start"] is None and settings["unit"] == "days":  # then only the default
        settings["unit"] = None
    table = {"settings": settings, "schema": schema, "event_labels": labels, "units": {}}
    table |= {"landmarks": None, "uses_working_folder": False}
    record["warnings"] = record.pop("marks", {})
    return record | {"table": table}


def _equal_shares(levels: dict[str, list[str]]) -> dict[str, list[float]]:
    """How common each level was is not known."""
    return {name: [1 / len(held) for _ in held] for name, held in levels.items()}


def _from_format_1(saved: Any, arrays: dict[str, np.ndarray]) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _from_format_1(item, arrays) for name, item in items.items()}

    match saved:
        case list():
            return [_from_format_1(item, arrays) for item in saved]
        case {"tuple": items}:
            return {"tuple": _from_format_1(items, arrays)}
        case {"dict": items}:
            return {"dict": each(items)}
        case {"record": "Encoding", "fields": encoding}:
            kept = {name: value for name, value in encoding.items() if name != "columns"}
            return _record("encoding", **kept, **_design_of(encoding["columns"], arrays))
        case {"record": name, "fields": fields}:
            return _class_named(name) | {"fields": each(fields)}
        case {"estimator": name, "settings": settings, "learnt": learnt}:
            migrated = each(learnt)
            if (columns := migrated.pop("feature_names_in_", None)) is not None:
                migrated["schema_"] = _schema_of(columns, _encoded_columns(learnt))
            if "follow_up_" in migrated:  # the times were not kept, so an even grid stands in
                key = str(len(arrays))
                arrays[key] = np.linspace(0, migrated["follow_up_"], 201)
                migrated["unique_times_"] = {"array": key}
            if migrated and name in ("CoxPH", "FineGray", "Parametric"):
                migrated["why_no_intervals_"] = "it was saved in format 1, without a covariance"
            return _class_named(name) | {"fields": each(settings), "learnt": migrated}
    return saved


def _class_named(name: str) -> dict[str, str]:
    return {"class": _DECLARED_NAMES[name]} if name in _DECLARED_NAMES else {"users_class": name}


def _record(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"class": name, "fields": fields}


def _design_of(columns: list[Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """An encoding's design, centre, scale and means."""
    variables, parts, centres, scales, means = [], [], [], [], []
    for position, column in enumerate(record["fields"] for record in columns):
        levels = column.get("levels")
        variables.append(_record("variable", column=column["name"], levels=levels))
        n_levels = len(levels or ())
        for level in {0: [-1], 2: [1]}.get(n_levels, range(n_levels)):
            parts.append([{"tuple": [position, level]}])
            centres.append(column.get("mean", 0.0))
            scales.append(column.get("scale", 1.0))
            means.append(1 / n_levels if levels else 0.0)
    fields: dict[str, Any] = {"design": _record("design", variables=variables, parts=parts)}
    for name, values in (("centre", centres), ("scale", scales), ("means", means)):
        key = str(len(arrays))
        arrays[key], fields[name] = np.array(values), {"array": key}
    return fields


def _encoded_columns(learnt: dict[str, Any]) -> list[Any]:
    """Those of a model's own encoding, or else of the models within it."""
    if "encoding_" in learnt:
        return [column["fields"] for column in learnt["encoding_"]["fields"]["columns"]]
    within = list(learnt.get("members_", {"dict": {}})["dict"].values())
    if "best_model_" in learnt:
        within.append(learnt["best_model_"])
    return [column for model in within for column in _encoded_columns(model["learnt"])]


def _schema_of(columns: list[str], encoded: list[Any]) -> dict[str, Any]:
    """Only a mean and an SD were kept. They tell the extent of a plainly positive measurement."""
    levels, extents = {}, {}
    for column in encoded:
        if "levels" in column:
            levels[column["name"]] = column["levels"]
        elif (mean := column["mean"]) > 2 * (sd := column["scale"]):
            low, high = max(mean - 3 * sd, 0), mean + 3 * sd
            extents[column["name"]] = _record("extent", low=low, median=mean, high=high)
    return _record(
        "schema",
        columns=columns,
        levels={"dict": levels},
        shares={"dict": _equal_shares(levels)},
        extents={"dict": extents},
    )
