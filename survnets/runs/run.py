"""A run as its user holds it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from survnets.data.reading import Origin, origin_key
from survnets.data.source import Source
from survnets.runs.evaluation import evaluate_run
from survnets.runs.export import export
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.prediction import (
    explain_with_run,
    predict_at_each_visit,
    predict_with_run,
    what_if_with_run,
)
from survnets.runs.settings import EvaluateSettings, PredictSettings
from survnets.study.results import Comparison

LaterTable: TypeAlias = Origin | Source | Mapping[str, Any]


class Run(RunFolder):
    """The folder that ``train`` wrote, from which to predict and to validate.

    Example:
        >>> run = Run.open("first")
        >>> run.predict("new.csv", times=[12, 24])
        >>> run.evaluate("other_hospital.csv").summary()
    """

    def summary(self) -> pd.DataFrame:
        """Each model's cross-validated scores, as in ``summary.csv``."""
        return pd.read_csv(self.folder / "summary.csv", index_col="model", dtype={"model": str})

    def predict(
        self,
        data: LaterTable,
        times: Sequence[float] | None = None,
        *,
        model: str | Sequence[str] | None = None,
        explain: bool = False,
        what_if: Mapping[str, Any] | None = None,
        tracking: bool | Mapping[str, Any] = False,
        output: str | Path | None = None,
        listener: Listener | None = None,
        **keys: Any,
    ) -> pd.DataFrame:
        """Do what ``survnets predict`` does, and return the table of ``predictions.csv``.

        Args:
            data: A file or a DataFrame, which needs no outcome; or a ``Source`` or its keys.
            times: Where survival is given; by default as in the run.
            model: One saved model's name, or several; by default that of the run's verdict.
            explain, what_if: Also write to ``output`` the tables that the methods of these names
                return, each with a figure.
            tracking: Only False, since predictions are never sent to MLflow.
            output: A new folder to write ``predictions.csv`` to; by default nothing is written.
            listener: What hears how the times are counted.
            **keys: Keys of ``Source`` that differ from the run's, such as ``keep`` and ``drop``.
                After training on visits, ``landmark`` takes the place of each latest visit.
        """
        settings = PredictSettings.build(
            {
                "data": _keys_of(data) | keys,
                "models": model,
                "times": times,
                "explain": explain,
                "what_if": what_if,
                "tracking": tracking,
                "output": output,
            }
        )
        return predict_with_run(self, settings, listener or Listener())

    def explain(
        self,
        data: LaterTable,
        times: Sequence[float] | None = None,
        *,
        model: str | None = None,
        **keys: Any,
    ) -> pd.DataFrame:
        """Divide each patient's risk among their columns: the table of ``contributions.csv``.

        The arguments are those of ``predict``, and ``survnets.study.explain`` describes the table.
        The background is the run's summary of its training patients.

        Example:
            >>> run.explain("new.csv", times=[24])
        """
        settings = {"data": _keys_of(data) | keys, "models": model, "times": times}
        return explain_with_run(self, PredictSettings.build(settings))

    def what_if(
        self,
        data: LaterTable,
        values: Mapping[str, Any],
        times: Sequence[float] | None = None,
        *,
        model: str | None = None,
        **keys: Any,
    ) -> pd.DataFrame:
        """Predict as if some columns had other values: the table of ``what_if.csv``.

        ``survnets.study.what_if`` describes ``values`` and the table, and ``predict`` the other
        arguments. A difference is causal only if the column was randomised.

        Raises:
            SurvnetsError: For a value that training patients like one of these never had.

        Example:
            >>> run.what_if("new.csv", {"arm": ["A", "B"]}, times=[24])
        """
        settings = {"data": _keys_of(data) | keys, "models": model, "times": times}
        return what_if_with_run(self, PredictSettings.build(settings | {"what_if": values}))

    def predict_by_visit(
        self,
        data: LaterTable,
        times: Sequence[float] | None = None,
        *,
        model: str | Sequence[str] | None = None,
        **keys: Any,
    ) -> pd.DataFrame:
        """For a run on visits, predict at every visit from what was known by then.

        The arguments and the columns are those of ``predict``.
        """
        settings = {"data": _keys_of(data) | keys, "models": model, "times": times}
        return predict_at_each_visit(self, PredictSettings.build(settings))

    def evaluate(
        self,
        data: LaterTable,
        times: Sequence[float] | None = None,
        *,
        model: str | Sequence[str] | None = None,
        baseline: str | Literal[True] | None = True,
        by: str | Literal[True] | None = True,
        recalibrate: bool = False,
        report: bool = True,
        tracking: bool | Mapping[str, Any] = True,
        output: str | Path | None = None,
        listener: Listener | None = None,
        command: str = "",
        **keys: Any,
    ) -> Comparison:
        """Do what ``survnets evaluate`` does: score the saved models on another table.

        Args:
            data: A file or a DataFrame with the outcome; or a ``Source`` or its keys.
            times: Where AUC, Brier and calibration are given; by default as in the run.
            model: One saved model's name, or several; by default all.
            baseline, by: The columns of an existing score and of the report's subgroups. True is
                the run's own, if the table has it, and None is none.
            recalibrate: Update the baseline and the slope on these rows, and score that by
                cross-validation. ``output`` is then a run, which ``Run.open`` takes.
            report, tracking, output, listener, command: As in ``train``.
            **keys: Keys of ``Source`` that differ from the run's, such as ``time`` and ``event``.
        """
        settings = EvaluateSettings.build(
            {
                "run": self.folder,
                "data": _keys_of(data) | keys,
                "models": model,
                "times": times,
                "baseline": baseline,
                "by": by,
                "recalibrate": recalibrate,
                "report": report,
                "tracking": tracking,
                "output": output,
            }
        )
        return evaluate_run(self, settings, listener or Listener(), command)

    def export(self, output: str | Path | None = None, *, model: str | None = None) -> Path:
        """Write one of the models for MLflow to serve, as ``survnets.export`` does."""
        return export(self, output, model=model)


def _keys_of(data: LaterTable) -> dict[str, Any]:
    """A ``Source`` gives those of its keys that are not at their default."""
    if isinstance(data, Source):
        defaults = Source().get_params()
        keys = data.get_params().items()
        return {key: value for key, value in keys if repr(value) != repr(defaults[key])}
    return dict(data) if isinstance(data, Mapping) else origin_key(data)
