"""What a section of the report is given, and the blocks that it is made of."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survnets.io.columns import labels
from survnets.metrics import Calibration
from survnets.models.kaplan_meier import KaplanMeier
from survnets.report.panels import in_percent, short
from survnets.report.style import model_colours
from survnets.study.held_out import HeldOut
from survnets.study.results import Comparison
from survnets.study.subgroups import FEWEST_SHOWN

_WITHHELD = re.compile(r"(count as missing): .*|\. The error: .*", re.DOTALL)
_END_OF_ITEM = r"(?=[,.:](?: |$)| and \d)"


@dataclass(frozen=True)
class Text:
    """``kind`` is its class in the style sheet: plain, lead, heading, note, warning or code."""

    text: str
    kind: str = "plain"


@dataclass(frozen=True)
class Points:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    items: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """A cell's second line is set small. The first ``n_text`` columns are words, not numbers.

    The row whose first cell is ``stressed`` stands out.
    """

    caption: str
    cells: pd.DataFrame
    n_text: int = 1
    is_folded: bool = False
    stressed: str | None = None


@dataclass(frozen=True)
class Data:
    """Numbers in full, for ``tables/NAME.csv``."""

    name: str
    table: pd.DataFrame


@dataclass(frozen=True)
class Picture:
    name: str
    figure: Figure
    caption: str


Blocks = Iterator[Text | Points | Facts | Table | Data | Picture]


@dataclass(frozen=True)
class Cause:
    """Without competing risks there is one, which has neither number nor name."""

    number: int | None = None
    name: str | None = None

    @property
    def event(self) -> str:
        return "the event" if self.name is None else f"cause “{self.name}”"

    def file(self, stem: str) -> str:
        return stem if self.number is None else f"{stem}_cause_{self.number}"

    def titled(self, text: str) -> str:
        return text if self.name is None else f"Cause “{self.name}”. {text}"

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Those of a table that gives causes by name, or else by number."""
        if self.number is None:
            return table[table["cause"].isna()]
        return table[table["cause"].isin([self.number, self.name])]


@dataclass(frozen=True)
class Subject:
    """A comparison, with the options of ``write_report`` and what several sections need."""

    comparison: Comparison
    facts: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None
    time_label: str = "Time"
    folds_from: str | None = None
    _calibrations: dict[tuple[str, float, Cause], Calibration] = field(default_factory=dict)

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of the scored models. The recommended one gets the strongest."""
        names, best = list(self.comparison.summary().index), self.comparison.recommended()
        colours = model_colours(sorted(names, key=lambda name: name != best))
        return {name: colours[name] for name in names}

    @cached_property
    def causes(self) -> list[Cause]:
        """Those that any model predicts."""
        named = [Cause(*own) for own in enumerate(self.comparison.causes, start=1)]
        return [cause for cause in named or [Cause()] if self.models(cause)]

    @cached_property
    def held_out(self) -> dict[str, HeldOut]:
        return {name: HeldOut.of(self.comparison, name) for name in self.colours}

    @cached_property
    def intervals(self) -> pd.DataFrame:
        return self.comparison.intervals()

    @cached_property
    def small_folds(self) -> dict[str, str]:
        """Other names for the given folds of few rows, whose own could point to a patient."""
        study = self.comparison.study
        is_given = study.scheme is None and not study.is_external
        small = [own.name for own in study.splits if is_given and len(own.test) < FEWEST_SHOWN]
        return {name: f"(small {number})" for number, name in enumerate(small, start=1)}

    @property
    def main_time(self) -> float:
        return self.comparison.study.scoring.main_time

    def models(self, cause: Cause) -> list[str]:
        """Those that predict this cause; Kaplan-Meier only if no other does."""
        scored = cause.rows(self.intervals)["model"].unique()
        names = [name for name in self.colours if name in scored]
        flat = self.comparison.study.names_of(KaplanMeier)
        return [name for name in names if name not in flat] or names

    def focus(self, cause: Cause) -> str:
        """The model shown in detail: the recommended one of those that predict the cause."""
        names = self.models(cause)
        return self.comparison.recommended(names) or names[0]

    def is_constant(self, name: str) -> bool:
        """In any fold. Kaplan-Meier has no checks, and always is."""
        checks = [fold.checks for fold in self.comparison.scores_of(name)]
        return any(own is None or own["is_constant"].any() for own in checks)

    def calibration(self, name: str, time: float, cause: Cause) -> Calibration:
        if (key := (name, time, cause)) not in self._calibrations:
            self._calibrations[key] = self.held_out[name].calibration(time, cause.number)
        return self._calibrations[key]

    def why_unexplained(self) -> str | None:
        """Why there is no importance and there are no mean curves, if that is so."""
        if not self.comparison.study.scoring.explain:
            return "This is measured while the models are fitted. To have it, pass explain=True."
        results = self.comparison.results
        if any(unit.explanations for unit in results if unit.name in self.colours):
            return None
        return "No model here has features."

    def shown(self, incidence: Any) -> Any:
        """One kind of event is drawn as survival, and competing ones as their incidence."""
        return incidence if self.comparison.causes else 1 - incidence

    def label_curves(self, axes: Axes) -> None:
        axes.set(xlabel=short(self.time_label, 40), xlim=(0, self.comparison.grid.horizon))
        if self.comparison.causes:
            axes.set(ylabel="Cumulative incidence", ylim=(0, min(axes.get_ylim()[1], 1)))
        else:
            axes.set(ylabel="Free of the event", ylim=(0, 1.02))
        in_percent(axes.yaxis)

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the causes' names in place of their numbers."""
        return table.assign(cause=table["cause"].map(dict(enumerate(self.comparison.causes, 1))))

    def discreet(self, text: str) -> str:
        """A message without the rare levels and the cells that it may quote."""
        text, study = _WITHHELD.sub(lambda found: f"{found[1] or ''}.", text), self.comparison.study
        columns = dict(study.cohort.X.items()) | dict(getattr(study.baseline, "items", tuple)())
        for name, column in columns.items():
            if f"{name}=" in text or f"{name} (" in text:
                counts, rare = labels(column).value_counts(), f"{name}=(rare)"
                for level in sorted(counts.index[counts < FEWEST_SHOWN], key=len, reverse=True):
                    text = text.replace(f"at '{level}'", "at a rare level")
                    if (feature := f"{name}={level}") in text:
                        text = rare.join(re.split(re.escape(feature) + _END_OF_ITEM, text))
                while f"{rare}, {rare}" in text:
                    text = text.replace(f"{rare}, {rare}", rare)
        return text
