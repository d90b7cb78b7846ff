"""The page of MLflow on which ``survnets ui`` opens."""

import json
from typing import Any

from survnets.tracking.study_log import HEADLINE, HEADLINE_MODEL

_VIEW = "survnets"
# From its list of experiments, and without this, MLflow leads to its pages for traces.
_MODE = "workflowType=machine_learning"


def first_page(client: Any) -> str:
    """The address, after the ``#/``, of the latest run's experiment with C and IBS as columns.

    MLflow takes columns from no address, so they are saved with the experiment as a view.
    """
    from mlflow.exceptions import MlflowException

    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    latest = client.search_runs(experiments, max_results=1, order_by=["start_time DESC"])
    if not latest:
        return f"experiments?{_MODE}"
    experiment = latest[0].info.experiment_id
    page = f"experiments/{experiment}/runs?{_MODE}"
    columns = [*(f"metrics.`{key}`" for key in HEADLINE), f"params.`{HEADLINE_MODEL}`"]
    view = json.dumps({"selectedColumns": columns})
    try:
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", view)
    except MlflowException:  # a store that is only for reading can still be shown
        return page
    return f"{page}&viewStateShareKey={_VIEW}"
