"""``survnets predict``."""

import numpy as np
import pandas as pd

from survnets.cli import terminal
from survnets.cli.launch import Job
from survnets.cli.reuse import ReuseConfig
from survnets.data.follow_up import read_times
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.files import write_csv
from survnets.report.tables import describe_gaps
from survnets.study.predictions import prediction_table
from survnets.study.run import as_in_file

_ROWS_SHOWN = 10


def run(job: Job) -> None:
    config = ReuseConfig.build(job.config)
    record = config.open_run()
    models = record.load_models(config.models or record.model_names()[:1])
    entry = config.data.get("entry", record.source["entry"])
    source, cells = config.read(record, has_outcome=False, names=filter(None, [entry]))
    X, _ = source.read_features(cells, roles={})
    since, landmark = None, record.source["landmark"]
    if entry in cells:
        since = np.maximum(read_times(cells[entry], "entry", source.unit) - (landmark or 0), 0)
    elif config.data.get("entry") is not None:
        raise unknown("column", entry, cells.columns)
    times = config.times or record.grid.quoted
    _tell_of_gaps(X)

    tables = []
    for name, model in models.items():
        curves = model.predict_curves(X)
        curves = curves if since is None else curves.given(since)
        table = prediction_table(curves, record.grid, times, model.follow_up_, record.causes)
        tables.append(pd.DataFrame({"model": name, "row": table.index + 1}).join(table))
        if name in record.marks:
            warn(f"On held-out rows, {name} {record.marks[name]}. Do not rely on it.")
        if late := [f"{time:g}" for time in times if time > model.follow_up_]:
            warn(
                f"Nobody in training was followed beyond {model.follow_up_:g}, so the data do not "
                f"support survival at {listing(late)}. Those times are marked in beyond_follow_up."
            )
    predictions = as_in_file(pd.concat(tables, ignore_index=True), X.index, source.read_ids(cells))
    path = job.new_folder() / "predictions.csv"
    write_csv(predictions, path)

    shown = predictions.head(_ROWS_SHOWN).drop(columns="beyond_follow_up")
    if record.causes:
        shown = shown.filter(regex="^(model|row|id|incidence_.*)$")
        shown.columns = shown.columns.str.replace(r"incidence_(.*)_", r"\1 by ", regex=True)
    else:
        shown["median"] = shown["median"].map("{:.5g}".format).replace("nan", "not reached")
    terminal.table(shown)
    if since is not None:
        terminal.say(f"Each row is taken to be free of events up to its entry, in '{entry}'.")
    elif entry is not None:
        terminal.say(
            "Curves count from time 0. For patients known to be free of events until later, name "
            "the column of those times as data.entry."
        )
    if landmark:
        terminal.say(
            f"Times count from the landmark of {landmark:g}, for those still at risk then."
        )
    terminal.say(f"Predictions for {len(X):,} row{'s' * (len(X) > 1)}: {path}")


def _tell_of_gaps(X: pd.DataFrame) -> None:
    blank = X.index[X.isna().all(axis=1)] if X.shape[1] > 1 else X.index[:0]
    if X.index[-1] in blank:
        raise SurvnetsError(
            f"The last row, {len(X)}, has none of the features, and looks like a note below the "
            "table. Remove it, or fill it in."
        )
    if gaps := describe_gaps(X):
        warn(f"Empty cells are filled in from the training rows: {listing(gaps, 40)}.")
    if len(blank):
        warn(f"No feature at all is filled in for row {listing(blank + 1)}.")
