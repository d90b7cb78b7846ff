"""The report's sections in order: each one's anchor, its title, and what makes its blocks.

One that makes no block, as Landmarks does without visits, is left out.
"""

from survnets.report.sections import (
    calibration,
    cohort,
    curves,
    landmarks,
    methods,
    opening,
    scores,
    training,
    usefulness,
    why,
)

SECTIONS = (
    ("verdict", "Verdict", opening.blocks),
    ("cohort", "Cohort", cohort.blocks),
    ("landmarks", "Landmarks", landmarks.blocks),
    ("scores", "Discrimination and error", scores.blocks),
    ("calibration", "Calibration", calibration.blocks),
    ("usefulness", "Usefulness", usefulness.blocks),
    ("why", "Why", why.blocks),
    ("curves", "Curves and subgroups", curves.blocks),
    ("training", "Training", training.blocks),
    ("methods", "Methods", methods.blocks),
)
