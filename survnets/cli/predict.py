"""``survnets predict``."""

from pathlib import Path

import pandas as pd

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.errors import counted
from survnets.report.tables import describe_risk
from survnets.runs.run import Run
from survnets.runs.settings import PredictSettings
from survnets.study.scenarios import RESULTS

SETTINGS = PredictSettings

_ROWS_SHOWN = 10
_RANGES = {"": "its 95% limits", "refit_": "its refits' range"}


def run(job: Job) -> None:
    """Predict, and print the first rows."""
    keys = dict(job.config)
    keys["tracking"] = keys["tracking"] or False  # a config of the user's may not name it
    trained = Run.open(keys.pop("run"), imports=keys.pop("imports"))
    predictions = trained.predict(model=keys.pop("models"), listener=Printer(), **keys)
    _show_predictions(trained, predictions.head(_ROWS_SHOWN))
    if keys["what_if"]:
        _show_scenarios(Path(keys["output"], "what_if.csv"))
    rows = counted(predictions["row"].nunique(), "row")
    terminal.say(f"Predictions for {rows}: {Path(keys['output'], 'predictions.csv')}")


def _show_predictions(trained: Run, rows: pd.DataFrame) -> None:
    """The file has the limits of every time. Here, for want of room, only the last has them."""
    if trained.table.causes:
        shown = rows.filter(regex="^(model|row|id|landmark|incidence_.*)$")
        shown.columns = shown.columns.str.replace(r"incidence_(.*)_", r"\1 by ", regex=True)
        terminal.table(shown)
        return
    shown = rows.filter(regex="^(model|row|id|landmark|risk|survival_.*)$")
    median = rows["median"].map("{:.5g}".format).replace("nan", "not reached")
    shown.insert(shown.columns.get_loc("risk") + 1, "median", median)
    last = shown.columns[-1].removeprefix("survival_")
    for prefix, title in _RANGES.items():
        if f"{prefix}lower_{last}" in rows:
            ends = rows[[f"{prefix}lower_{last}", f"{prefix}upper_{last}"]].to_numpy()
            texts = [f"{low:.2f} to {high:.2f}" if pd.notna(low) else "" for low, high in ends]
            shown = shown.assign(**{title: texts})
    terminal.table(shown)
    terminal.say(f"The column {describe_risk(trained.grid, trained.time_unit)}")


def _show_scenarios(path: Path) -> None:
    """Identifiers and labels stay the text that they are."""
    table = pd.read_csv(path, nrows=_ROWS_SHOWN, dtype=str, keep_default_na=False)
    table = table.astype(dict.fromkeys(["time", *RESULTS], float))
    terminal.table(table.rename(columns={"risk": "risk by then"}))
