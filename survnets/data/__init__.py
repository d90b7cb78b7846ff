"""Reading tables, example data, simulation, encoding and folds."""

from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder
from survnets.data.folds import Holdout, KFold
from survnets.data.reading import load_example, read_features, read_table
from survnets.data.simulation import simulate
from survnets.data.source import Source
from survnets.data.visit_simulation import simulate_visits

__all__ = [
    "Cohort",
    "Encoder",
    "Holdout",
    "KFold",
    "Source",
    "load_example",
    "read_features",
    "read_table",
    "simulate",
    "simulate_visits",
]
