"""Reading tables, example data, simulation, encoding and folds."""

from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder
from survnets.data.folds import Holdout, KFold
from survnets.data.simulation import simulate
from survnets.data.source import Source, load_example, read_features, read_table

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
]
