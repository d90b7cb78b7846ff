"""Scores of risk scores and of predicted curves. docs/metrics.md gives each convention."""

from survnets.metrics.agreement import Calibration, calibration
from survnets.metrics.auc import time_dependent_auc
from survnets.metrics.brier import brier_score, integrated_brier_score
from survnets.metrics.concordance import antolini_c, harrell_c, uno_c
from survnets.metrics.decision import net_benefit
from survnets.metrics.grid import TimeGrid
from survnets.metrics.influence import score_influences
from survnets.metrics.kinds import CensoringModel
from survnets.metrics.scores import SCORES, score_table
from survnets.metrics.uncertainty import Interval
from survnets.metrics.uniformity import DCalibration, d_calibration

__all__ = [
    "SCORES",
    "Calibration",
    "CensoringModel",
    "DCalibration",
    "Interval",
    "TimeGrid",
    "antolini_c",
    "brier_score",
    "calibration",
    "d_calibration",
    "harrell_c",
    "integrated_brier_score",
    "net_benefit",
    "score_influences",
    "score_table",
    "time_dependent_auc",
    "uno_c",
]
