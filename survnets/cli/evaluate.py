"""``survnets evaluate``."""

from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.errors import SurvnetsError
from survnets.runs.evaluation import evaluate_run
from survnets.runs.given import evaluate_predictions
from survnets.runs.run import Run
from survnets.runs.settings import EvaluateSettings

SETTINGS = EvaluateSettings


def run(job: Job) -> None:
    """Score a run's models, or else a table of predictions."""
    keys = dict(job.config)
    folder, imports, predictions = keys.pop("run"), keys.pop("imports"), keys.pop("predictions")
    if (folder is None) == (predictions is None):
        raise SurvnetsError(
            "Name the folder that train wrote, as in run=outputs/NAME, or else a table of "
            "predictions, as in predictions=theirs.csv."
        )
    listener, command = Printer(), job.repeat_command("evaluate")
    if predictions is None:
        trained = Run.open(folder, imports=imports)
        evaluate_run(trained, EvaluateSettings.build(job.config), listener, command)
    elif keys.pop("recalibrate"):
        raise SurvnetsError("Only a run's model can be recalibrated. Name one, as in run=NAME.")
    else:
        keys["model"] = keys.pop("models")
        evaluate_predictions(predictions, listener=listener, command=command, **keys)
