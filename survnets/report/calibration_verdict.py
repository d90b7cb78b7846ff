"""What all the report's checks of a model's calibration come to, in words."""

from collections.abc import Iterator

import pandas as pd

from survnets.errors import listing
from survnets.metrics import Calibration
from survnets.outcome import Cause
from survnets.report.by_landmark import calibration_time, shown_landmarks
from survnets.report.tables import moment, p_text, time_text
from survnets.study.held_out import HeldOut
from survnets.study.results import Comparison

_LEVEL = 0.05


def describe_calibration(comparison: Comparison, name: str, cause: Cause = None) -> str:
    """Name every check that a model fails: at each quoted time, of whole curves, and by group.

    With visits those pool the landmarks, and each landmark is checked alone too.

    Args:
        comparison: What ``compare`` or ``evaluate`` gave.
        name: The model.
        cause: The number of a competing cause.
    """
    held_out, unit = HeldOut.of(comparison, name), comparison.study.unit
    by_time = {time: held_out.calibration(time, cause) for time in comparison.grid.quoted}
    times_of: dict[str, list[str]] = {}
    for time, calibration in by_time.items():
        for fault in _faults(calibration, has_slope=not comparison.is_constant(name)):
            times_of.setdefault(fault, []).append(moment(time, unit))
    faults = [f"its risks are {fault} at {listing(times)}" for fault, times in times_of.items()]
    test = held_out.d_calibration()
    if test is not None and test.p_value < _LEVEL:
        faults.append(f"its whole curves fail D-calibration ({p_text(test.p_value)})")
    faults += _faults_by_landmark(comparison, name, cause)
    faults += _faults_by_group(comparison, held_out, cause)
    if faults:
        return (
            f"{name} does not pass every check of calibration: {'; '.join(faults)}. Each check is "
            "at 5%, so a lone narrow failure may be chance."
        )
    if all(pd.isna(calibration.ratio.lower) for calibration in by_time.values()):
        return f"Events are too few to judge the calibration of {name}."
    return f"No miscalibration of {name} is detected by any check."


def needs_recalibration(comparison: Comparison, name: str, cause: Cause = None) -> bool:
    """Whether a saved model's risks for new patients are off in their level or their spread."""
    study = comparison.study
    if not study.is_external or study.is_given or study.is_apparent or comparison.is_constant(name):
        return False
    calibration = HeldOut.of(comparison, name).calibration(study.scoring.main_time, cause)
    return any(
        check.lower > 1 or check.upper < 1 for check in (calibration.ratio, calibration.slope)
    )


def _faults(calibration: Calibration, has_slope: bool) -> list[str]:
    ratio, slope, curve = calibration.ratio, calibration.slope, calibration.curve
    checks = {
        "too low on average": ratio.lower > 1,
        "too high on average": ratio.upper < 1,
        "too extreme": has_slope and slope.upper < 1,
        "too close to the average": has_slope and slope.lower > 1,
    }
    faults = [fault for fault, is_found in checks.items() if is_found]
    is_off = (curve["lower"] > curve["predicted"]) | (curve["upper"] < curve["predicted"])
    if has_slope and is_off.any() and not faults:
        return ["off in a part of the calibration curve"]
    return faults


def _faults_by_landmark(comparison: Comparison, name: str, cause: Cause) -> Iterator[str]:
    if len(comparison.study.landmarks) < 2:
        return
    landmarks_of: dict[str, list[str]] = {}
    for landmark, there in shown_landmarks(comparison).items():
        calibration = HeldOut.of(there, name).calibration(calibration_time(comparison), cause)
        for fault in _faults(calibration, has_slope=not comparison.is_constant(name)):
            landmarks_of.setdefault(fault, []).append(time_text(landmark, comparison.study.unit))
    for fault, landmarks in landmarks_of.items():
        noun = "landmarks" if len(landmarks) > 1 else "landmark"
        yield f"its risks are {fault} at the {noun} of {listing(landmarks)}"


def _faults_by_group(comparison: Comparison, held_out: HeldOut, cause: Cause) -> Iterator[str]:
    study = comparison.study
    groupings = {f"{study.by}": study.scoring.subgroups, "fold": study.centres}
    for column, groups in groupings.items():
        if groups is None:
            continue
        table = held_out.subgroup_scores(groups, study.scoring.main_time, cause)
        if table.empty:
            continue
        sides = {"low": table["ratio_lower"] > 1, "high": table["ratio_upper"] < 1}
        for side, is_off in sides.items():
            if is_off.any():
                yield f"its risks are too {side} for {column} {listing(table['subgroup'][is_off])}"
