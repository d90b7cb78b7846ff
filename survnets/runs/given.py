"""From predictions that were made elsewhere to a folder of scores and a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survnets.data.source import Source
from survnets.errors import listing
from survnets.runs.evaluation import gathering_warnings, publish_evaluation
from survnets.runs.facts import table_facts
from survnets.runs.listener import Listener
from survnets.runs.named_columns import named_column, reserved_columns
from survnets.runs.output import unused_folder
from survnets.runs.settings import EvaluateSettings
from survnets.study.given import Predictions, given_predictions, score_given
from survnets.study.results import Comparison


def evaluate_predictions(
    predictions: Predictions,
    data: Source | Mapping[str, Any],
    *,
    listener: Listener | None = None,
    command: str = "",
    **keys: Any,
) -> Comparison:
    """Do what ``survnets evaluate predictions=FILE`` does: score them, and write a folder.

    Args:
        predictions: A file, a DataFrame or ``Curves``, as ``study.evaluate_curves`` takes them.
        data: The patients and their outcomes, as a ``Source`` or its keys.
        listener, command: As in ``train``.

    Keyword Args:
        model: The only models to score, by name.
        times: Where AUC, Brier and calibration are given; by default at the predictions' times.
        baseline, by, report, tracking, output: As in ``train``.

    Example:
        >>> evaluate_predictions("theirs.csv", Source(path="cohort.csv"), output="theirs").summary()
    """
    listener = listener or Listener()
    keys["models"] = keys.pop("model", None)
    file = predictions if isinstance(predictions, str | Path) else None
    settings = EvaluateSettings.build({**keys, "predictions": file})
    folder = unused_folder(settings.output)
    source = data if isinstance(data, Source) else Source.build(data)
    asked = {"baseline": settings.baseline, "by": settings.by}
    names = {key: None if name is True else name for key, name in asked.items()}
    table = source.read(reserved_columns(source, names))
    baseline, by = (named_column(source, table, key, name) for key, name in names.items())
    facts, cohort = table_facts(source, table), table.cohort()
    listener.facts(facts)

    doubts: list[str] = []
    with gathering_warnings(doubts):
        row_numbers = table.X.index.to_numpy() + 1
        given = given_predictions(predictions, cohort, row_numbers, table.ids, settings.models)
        listener.facts({"Models": listing(given, 40)})
        listener.say("\nScoring ...")
        comparison = score_given(given, cohort, times=settings.times, baseline=baseline, by=by)
    return publish_evaluation(
        comparison.in_unit(source.time_unit),
        settings,
        folder=folder,
        source=source,
        table=table,
        facts=facts | {"Warning": " ".join(doubts)},
        listener=listener,
        command=command,
    )
