"""``survnets predict``."""

import pandas as pd

from survnets.cli import terminal
from survnets.cli.launch import Job
from survnets.cli.reuse import ReuseConfig
from survnets.errors import listing, warn
from survnets.files import write_csv
from survnets.study.predictions import prediction_table
from survnets.study.run import with_ids

_ROWS_SHOWN = 10


def run(job: Job) -> None:
    config = ReuseConfig.build(job.config)
    record = config.open_run()
    models = record.load_models(config.models or record.model_names()[:1])
    source, cells = config.read(record)
    X, _ = source.read_features(cells, roles={})
    times = config.times or record.grid.quoted

    tables = []
    for name, model in models.items():
        table = prediction_table(model.predict_curves(X), record.grid, times, model.follow_up_)
        tables.append(pd.DataFrame({"model": name, "row": table.index + 1}).join(table))
        if late := [f"{time:g}" for time in times if time > model.follow_up_]:
            warn(
                f"Nobody in training was followed beyond {model.follow_up_:g}, so the data do not "
                f"support survival at {listing(late)}. Those times are marked in beyond_follow_up."
            )
    predictions = with_ids(pd.concat(tables, ignore_index=True), source.read_ids(cells))
    path = job.new_folder() / "predictions.csv"
    write_csv(predictions, path)

    shown = predictions.head(_ROWS_SHOWN).drop(columns="beyond_follow_up")
    shown["median"] = shown["median"].map("{:.5g}".format).replace("nan", "not reached")
    terminal.table(shown)
    terminal.say(f"Predictions for {len(X):,} row{'s' * (len(X) > 1)}: {path}")
