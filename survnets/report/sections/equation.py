"""Each Cox model's equation, from which a reader can work out a prediction by hand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survnets.data.splines import cubes_of, divisor_of
from survnets.data.variable import IS_MISSING, Variable
from survnets.errors import listing
from survnets.io.columns import labels
from survnets.models.cox import CoxPH
from survnets.models.fine_gray import FineGray
from survnets.models.search import chosen_fit
from survnets.report.page import Blocks, Data, Subject, Table, Text
from survnets.study.counting import count
from survnets.study.subgroups import FEWEST_SHOWN

_MOST_TERMS = 60
_TIMES = " \N{MULTIPLICATION SIGN} "
_MINUS = "\N{MINUS SIGN}"
_NOT_SHOWN = "not shown"


def blocks(subject: Subject) -> Blocks:
    """Print the equation of each Cox or Fine-Gray model that was fitted on all rows."""
    comparison = subject.comparison
    fits = {name: chosen_fit(model) for name, model in comparison.models.items()}
    equations = [
        _Equation(name, fit, subject)
        for name, fit in fits.items()
        if name in comparison.contenders and isinstance(fit, CoxPH)
    ]
    if count(subject.study.cohort) < FEWEST_SHOWN:
        return
    terms, baselines = [], []
    for equation in equations:
        yield Text(equation.name, "heading")
        if (n_terms := len(equation.model.features.design.parts)) > _MOST_TERMS:
            yield Text(
                f"Its {n_terms:,} terms are too many to work out by hand. The saved model has "
                "them, as coef_.",
                "note",
            )
            continue
        yield from equation.blocks()
        terms.append(equation.terms.assign(model=equation.name))
        baselines.append(equation.baselines.assign(model=equation.name))
    if terms:
        for name, tables in (("equation", terms), ("baseline_survival", baselines)):
            yield Data(name, pd.concat(tables).set_index("model").reset_index())


@dataclass(frozen=True)
class _Equation:
    """What may be shown of one fitted model: nothing that names a level of few patients."""

    name: str
    model: CoxPH
    subject: Subject

    def blocks(self) -> Blocks:
        """Give the rule, the coefficients, any splines, the baseline and the columns."""
        yield Text(self._instructions())
        yield Text(self._formula(), "code")
        yield self._terms_table()
        variables = self.model.features.design.variables
        if splines := [variable for variable in variables if variable.knots]:
            yield Text("The terms of the splines are:")
            lines = [line for spline in splines for line in _spline_lines(spline)]
            yield Text("\n\n".join(lines), "code")
        yield self._baseline_table()
        yield self._columns_table()
        if any(self._is_rare({column: level}) for column, level in self._all_levels()):
            yield Text(
                f"Levels of fewer than {FEWEST_SHOWN} patients are left out, so the equation does "
                "not hold for a patient whose level is not listed.",
                "note",
            )

    @cached_property
    def terms(self) -> pd.DataFrame:
        """``cause, term, coefficient``, for one unit of each column as it was given."""
        features, design = self.model.features, self.model.features.design
        slopes = self.model.weights_ / features.scale
        is_shown = np.count_nonzero(slopes, axis=0) > 0  # a baseline level adds nothing
        for index, part in enumerate(design.parts):
            for position, level in part:
                variable = design.variables[position]
                if variable.levels and self._is_rare({variable.column: variable.levels[level]}):
                    is_shown[index] = False
        names = ["(constant)", *np.array(design.spelt(" = ", _TIMES))[is_shown]]
        coefficients = np.column_stack([-slopes @ features.centre, slopes[:, is_shown]])
        return pd.concat(
            pd.DataFrame({"cause": cause, "term": names, "coefficient": values})
            for cause, values in zip(self._causes, coefficients, strict=True)
        )

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """``cause, stratum, time, survival``, at a score of 0, within each one's follow-up."""
        rows, times = [], self.subject.comparison.grid.quoted
        for index, levels in enumerate(self.model.stratum_labels):
            if self._is_rare(levels):
                continue
            stratum = ", ".join(f"{column} = {level}" for column, level in levels.items())
            curves = self.model.cause_curves(np.zeros((len(self._causes), 1)), index)
            is_known = np.less_equal(times, self.model.stratum_follow_ups[index])
            for cause, curve in zip(self._causes, curves, strict=True):
                survival = np.where(is_known, curve.survival(times)[0], np.nan)
                rows += [(cause, stratum, *cell) for cell in zip(times, survival, strict=True)]
        return pd.DataFrame(rows, columns=["cause", "stratum", "time", "survival"])

    @cached_property
    def _causes(self) -> list[str]:
        """The name of each cause that has coefficients; one empty name if nothing competes."""
        causes = list(self.subject.comparison.causes)
        if causes and isinstance(self.model, FineGray):
            return [causes[self.model.cause - 1]]
        return causes or [""]

    def _instructions(self) -> str:
        text = (
            "This is the fit on all rows. Multiply each term by its coefficient, and add them to "
            "the constant: that is the patient's score. Columns are in the units of the table. A "
            "term that names a level is 1 for a patient at that level, and otherwise 0."
        )
        functions = {variable.function for variable in self.model.features.design.variables}
        if "log" in functions:
            text += " log is the natural logarithm."
        if IS_MISSING in functions:
            text += " A term missing(column) is 1 if that cell is empty, and otherwise 0."
        if len(self._causes) > 1:
            text += (
                " Each cause has a score and a baseline of its own. One cause's incidence needs "
                "the whole curves, and comes from predict."
            )
        if self.subject.study.landmarks:
            text += " Times count from the landmark."
        return text

    def _formula(self) -> str:
        if len(self._causes) > 1:
            return "survival(t) = the product over the causes of baseline(t) ^ exp(score)"
        if self.subject.comparison.causes:
            return f"incidence of “{self._causes[0]}”(t) = 1 {_MINUS} baseline(t) ^ exp(score)"
        return "survival(t) = baseline(t) ^ exp(score)"

    def _terms_table(self) -> Table:
        by_cause = self.terms.groupby("cause", sort=False)
        columns = {"Term": by_cause.get_group(self._causes[0])["term"]}
        for cause, terms in by_cause:
            heading = f"Coefficient\n{cause}" if cause else "Coefficient"
            columns[heading] = terms["coefficient"].map(_digits)
        return Table(f"The score of {self.name}.", pd.DataFrame(columns))

    def _baseline_table(self) -> Table:
        rows = []
        for (stratum, cause), curve in self.baselines.groupby(["stratum", "cause"], sort=False):
            row = {"Stratum": stratum or "all patients"} | ({"Cause": cause} if cause else {})
            for time, survival in zip(curve["time"], curve["survival"], strict=True):
                heading = f"At {self.subject.time_text(time)}"
                row[heading] = "not followed" if np.isnan(survival) else _digits(survival)
            rows.append(row)
        caption = f"The baseline of {self.name}, which holds at a score of 0."
        return Table(caption, pd.DataFrame(rows), n_text=2 if self._causes[0] else 1)

    def _columns_table(self) -> Table:
        encoding, rows = self.model.encoding_, []
        for position, variable in enumerate(encoding.design.variables):
            if variable.function == IS_MISSING:
                continue
            levels = [
                at for at in variable.levels or () if not self._is_rare({variable.column: at})
            ]
            rows.append(
                {
                    "Column": variable.column,
                    "Levels": listing(levels, len(levels)) if variable.levels else "a number",
                    "An empty cell counts as": self._fill(position, variable),
                }
            )
        return Table(f"The columns of {self.name}.", pd.DataFrame(rows), n_text=3)

    def _fill(self, position: int, variable: Variable) -> str:
        encoding, cohort = self.model.encoding_, self.subject.study.cohort
        if position in encoding.donated:
            return "the value of the most similar training row"
        if encoding.group_by is not None:
            return f"what is usual in its group of {encoding.group_by}"
        if variable.levels:
            level = variable.levels[int(encoding.fill[position])]
            return _NOT_SHOWN if self._is_rare({variable.column: level}) else level
        n_known = count(cohort, cohort.X[variable.column].notna().to_numpy())
        return _NOT_SHOWN if n_known < FEWEST_SHOWN else _digits(encoding.fill[position], 8)

    def _all_levels(self) -> list[tuple[str, str]]:
        variables = self.model.features.design.variables
        return [
            (variable.column, level) for variable in variables for level in variable.levels or ()
        ]

    def _is_rare(self, levels: dict[str, str]) -> bool:
        """Whether few patients have all of these levels, each in its column."""
        cohort = self.subject.study.cohort
        has_all = np.ones(len(cohort), bool)
        for column, level in levels.items():
            if column not in self.model.encoding_.constant:
                has_all &= (labels(cohort.X[column]) == level).to_numpy()
        return count(cohort, has_all) < FEWEST_SHOWN


def _spline_lines(variable: Variable) -> list[str]:
    """The definition of each nonlinear term, such as ``age'``."""
    knots, name, lines = variable.knots or [], variable.inner_label, []
    for term in range(1, len(knots) - 1):
        (first, _), second, third = cubes_of(knots, term)  # the first has a factor of 1
        cubes = f"{_cube(name, first)} {_MINUS} {_scaled(name, *second)} + {_scaled(name, *third)}"
        primes = "'" * term
        lines.append(f"{name}{primes} = [{cubes}] / {_digits(divisor_of(knots), 8)}")
    return lines


def _cube(name: str, knot: float) -> str:
    sign = "+" if knot < 0 else _MINUS
    return f"max({name} {sign} {_digits(abs(knot), 8)}, 0)³"


def _scaled(name: str, knot: float, factor: float) -> str:
    return f"{_digits(abs(factor), 8)}{_TIMES}{_cube(name, knot)}"


def _digits(value: float, n_digits: int = 6) -> str:
    """That many significant digits, and no exponent."""
    return np.format_float_positional(value + 0.0, n_digits, fractional=False, trim="-")
