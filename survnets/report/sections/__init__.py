"""The report's sections in order: each one's anchor, its title, and what makes its blocks.

One that makes no block, as that of the landmarks does without visits, is left out.
"""

from survnets.report.sections import (
    calibration,
    cohort,
    curves,
    equation,
    importance,
    landmarks,
    methods,
    opening,
    scores,
    stability,
    training,
    usefulness,
)

SECTIONS = (
    ("verdict", "Verdict", opening.blocks),
    ("cohort", "Cohort", cohort.blocks),
    ("landmarks", "Performance at each landmark", landmarks.blocks),
    ("scores", "Discrimination and error", scores.blocks),
    ("calibration", "Calibration", calibration.blocks),
    ("stability", "Stability of individual risks", stability.blocks),
    ("usefulness", "Net benefit and risk groups", usefulness.blocks),
    ("importance", "Importance of the features", importance.blocks),
    ("curves", "Predicted curves and subgroups", curves.blocks),
    ("equation", "The Cox equation", equation.blocks),
    ("training", "Training and tuning", training.blocks),
    ("methods", "Methods", methods.blocks),
)
