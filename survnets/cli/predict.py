"""``survnets predict``."""

from pathlib import Path

import pandas as pd

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.data.source import Source
from survnets.report.tables import describe_risk
from survnets.errors import counted
from survnets.runs.run import Run
from survnets.runs.settings import PredictSettings
from survnets.study.scenarios import RESULTS

SETTINGS = PredictSettings

_ROWS_SHOWN = 10


def run(job: Job) -> None:
    keys = dict(job.config)
    keys["tracking"] = keys["tracking"] or False  # a config of the user's may not name it
    trained = Run.open(keys.pop("run"), imports=keys.pop("imports"))
    predictions = trained.predict(model=keys.pop("models"), listener=Printer(), **keys)
    shown = predictions.head(_ROWS_SHOWN).drop(columns="beyond_follow_up")
    if trained.table.causes:
        shown = shown.filter(regex="^(model|row|id|landmark|incidence_.*)$")
        shown.columns = shown.columns.str.replace(r"incidence_(.*)_", r"\1 by ", regex=True)
    else:
        shown["median"] = shown["median"].map("{:.5g}".format).replace("nan", "not reached")
    terminal.table(shown)
    if not trained.table.causes:
        unit = Source.build(trained.table.settings).time_unit
        terminal.say(f"The column {describe_risk(trained.grid, unit, False)}")
    if keys["what_if"]:
        _show_scenarios(Path(keys["output"], "what_if.csv"))
    rows = counted(predictions["row"].nunique(), "row")
    terminal.say(f"Predictions for {rows}: {Path(keys['output'], 'predictions.csv')}")


def _show_scenarios(path: Path) -> None:
    """Identifiers and labels stay the text that they are."""
    table = pd.read_csv(path, nrows=_ROWS_SHOWN, dtype=str, keep_default_na=False)
    terminal.table(table.astype(dict.fromkeys(["time", *RESULTS], float)))
