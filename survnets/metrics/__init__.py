"""Scores of risk scores and of predicted curves. docs/metrics.md gives each convention."""

from survnets.metrics.auc import time_dependent_auc
from survnets.metrics.brier import brier_score, integrated_brier_score
from survnets.metrics.concordance import antolini_c, harrell_c, uno_c
from survnets.metrics.grid import TimeGrid
from survnets.metrics.scores import SCORES, score_table

__all__ = [
    "SCORES",
    "TimeGrid",
    "antolini_c",
    "brier_score",
    "harrell_c",
    "integrated_brier_score",
    "score_table",
    "time_dependent_auc",
    "uno_c",
]
