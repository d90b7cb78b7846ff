"""``survnets predict``."""

from pathlib import Path

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.errors import counted
from survnets.runs.run import Run
from survnets.runs.settings import PredictSettings

SETTINGS = PredictSettings

_ROWS_SHOWN = 10


def run(job: Job) -> None:
    keys = dict(job.config)
    trained = Run.open(keys.pop("run"), imports=keys.pop("imports"))
    predictions = trained.predict(model=keys.pop("models"), listener=Printer(), **keys)
    shown = predictions.head(_ROWS_SHOWN).drop(columns="beyond_follow_up")
    if trained.table.causes:
        shown = shown.filter(regex="^(model|row|id|landmark|incidence_.*)$")
        shown.columns = shown.columns.str.replace(r"incidence_(.*)_", r"\1 by ", regex=True)
    else:
        shown["median"] = shown["median"].map("{:.5g}".format).replace("nan", "not reached")
    terminal.table(shown)
    rows = counted(predictions["row"].nunique(), "row")
    terminal.say(f"Predictions for {rows}: {Path(keys['output'], 'predictions.csv')}")
