"""The parametric models beside Cox, on the peers' folds. Name model configs to choose others."""

import sys
import warnings

import pandas as pd

from benchmarks import protocol
from benchmarks.common import print_table
from survnets import SurvnetsWarning
from survnets.models.base import shipped_model

DATA_SETS = ("metabric", "support", "rotterdam_gbsg")
MODELS = (
    *("cox", "parametric", "parametric_net", "weibull_mixture_net", "gamma_gamma_net"),
    *("loglogistic_gamma_net", "lognormal3_net", "cure_net"),
)


def row(name: str) -> dict[str, str]:
    model = shipped_model(name)
    scores = {own: protocol.cross_validate(model, protocol.load(own)).mean(0) for own in DATA_SETS}
    return {"C / IBS": name} | {own: f"{c:.4f} / {ibs:.4f}" for own, (c, ibs) in scores.items()}


if __name__ == "__main__" and protocol.has_data():
    warnings.simplefilter("ignore", SurvnetsWarning)
    print_table(pd.DataFrame(map(row, sys.argv[1:] or MODELS)))
