"""What speaks against using a model: it predicts the same for all, or worse than Kaplan-Meier."""

import pandas as pd

from survnets.models.kaplan_meier import KaplanMeier
from survnets.study.fold_means import fold_means
from survnets.study.plan import Study
from survnets.study.scoring import metric_keys


def marks_of(study: Study, checks: pd.DataFrame, metrics: pd.DataFrame) -> dict[str, str]:
    """The faults of each model that has any, from the ``checks`` and ``metrics`` of every fold."""
    if checks.empty:
        return {}
    means = fold_means(study, checks, ["model"], ["harrell_c", "ibs", "km_ibs"])
    n_constant = checks.groupby("model")["is_constant"].sum()
    faults = {
        name: _faults_of(name, scores, n_constant[name], study, metrics)
        for name, scores in means.iterrows()
    }
    return {name: " and ".join(found) for name, found in faults.items() if found}


def _faults_of(
    name: str, means: pd.Series, n_constant: int, study: Study, metrics: pd.DataFrame
) -> list[str]:
    """Each fault of one model, as the end of a sentence.

    Args:
        name: The model.
        means: Its ``harrell_c`` and ``ibs`` over the folds, and the ``km_ibs`` on the same rows.
        n_constant: The number of folds in which it predicts the same for everyone.
        study, metrics: The study, and every model's scores in each fold.
    """
    c, ibs, km_ibs = means[["harrell_c", "ibs", "km_ibs"]]
    km, n_folds, faults = "Kaplan-Meier", len(study.splits), []
    if study.is_external and (saved := _saved_km_ibs(name, study, metrics)) is not None:
        km_ibs = saved
    elif study.is_external:
        km = "the Kaplan-Meier curve of these very rows"
    if n_constant:
        where = f" in {n_constant} of {n_folds} folds" if n_constant < n_folds else ""
        faults.append(f"predicts the same for everyone{where}")
    if round(ibs, 4) > round(km_ibs, 4):
        faults.append(f"scores worse than {km} (IBS {ibs:.4f} > {km_ibs:.4f})")
    elif round(c, 3) < 0.5:
        faults.append(f"scores worse than Kaplan-Meier (C {c:.3f} < 0.5)")
    return faults


def _saved_km_ibs(name: str, study: Study, metrics: pd.DataFrame) -> float | None:
    """On the causes that the model predicts. A new cohort's own curve is no fair rival."""
    ibs = metrics.query("metric == 'ibs'")
    is_km, keys = ibs["model"].isin(study.names_of(KaplanMeier)), metric_keys(ibs)
    values = ibs["value"][is_km & keys.isin(keys[ibs["model"] == name])]
    return float(values.mean()) if len(values) else None
