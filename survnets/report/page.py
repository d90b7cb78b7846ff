"""What a section of the report is given, and the blocks that it is made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survnets.metrics import Calibration
from survnets.models.kaplan_meier import KaplanMeier
from survnets.report.panels import in_percent
from survnets.report.style import COLOURS, GREY, MORE_COLOURS
from survnets.report.tables import event_text, moment, time_text
from survnets.study.held_out import HeldOut
from survnets.study.plan import Study
from survnets.study.results import Comparison
from survnets.study.subgroups import may_be_shown


@dataclass(frozen=True)
class Text:
    """A paragraph, whose ``kind`` is plain, lead, heading, note, warning or code."""

    text: str
    kind: str = "plain"


@dataclass(frozen=True)
class Points:
    """A list with bullets."""

    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Short texts, each beside its title."""

    items: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """A table on the page.

    Attributes:
        caption: What it shows.
        cells: The text. A cell's second line is set small.
        n_text: How many columns, from the left, hold words and not numbers.
        is_folded: Whether only the caption shows until it is clicked.
        stressed: The first cell of a row that stands out.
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
    """A figure on the page, which is also written as ``figures/NAME.svg`` and ``.png``."""

    name: str
    figure: Figure
    caption: str


Block = Text | Points | Facts | Table | Data | Picture
Blocks = Iterator[Block]


def template_environment() -> Environment:
    """Open the report's templates. All but those of plain text escape what they are given."""
    return Environment(
        loader=PackageLoader("survnets.report", "."),
        autoescape=select_autoescape(disabled_extensions=["txt.jinja"], default=True),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )


@dataclass(frozen=True)
class Cause:
    """What a table or a figure is about: one of the competing causes, or else the event.

    Attributes:
        number, name: Of a competing cause, and otherwise None.
        prefix: The words that begin its captions.
        event_name: What the event is called, where no causes compete.
    """

    number: int | None = None
    name: str | None = None
    prefix: str = ""
    event_name: str | None = None

    @property
    def event(self) -> str:
        """How a sentence refers to it."""
        if self.name is not None:
            return f"cause “{self.name}”"
        return event_text(self.event_name)

    def file(self, stem: str) -> str:
        """Name its version of a figure."""
        return stem if self.number is None else f"{stem}_cause_{self.number}"

    def picture(self, stem: str, figure: Figure, caption: str) -> Picture:
        """Make a picture whose name and caption say which cause it shows."""
        return Picture(self.file(stem), figure, self.prefix + caption)

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Select its rows of a table that gives causes by name or by number."""
        if self.number is None:
            return table[table["cause"].isna()]
        return table[table["cause"].isin([self.number, self.name])]


@dataclass(frozen=True)
class Subject:
    """A comparison, with the options of ``write_report`` and what several sections need.

    ``warning`` stands below the verdict, and ``caveat`` among the points that follow it.
    """

    comparison: Comparison
    facts: Mapping[str, str] = field(default_factory=dict)
    warning: str | None = None
    caveat: str | None = None
    command: str | None = None
    time_label: str = "Time"
    folds_from: str | None = None
    event_name: str | None = None
    _calibrations: dict[tuple[str, float, Cause], Calibration] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        """The models, rows, folds and times."""
        return self.comparison.study

    @property
    def main_time(self) -> float:
        """The time at which a single figure or sentence quotes risks."""
        return self.study.scoring.main_time

    @property
    def counted(self) -> str:
        """What the page's counts are of: with visits patients, and otherwise rows."""
        return "patients" if self.study.landmarks else "rows"

    @property
    def is_stacked(self) -> bool:
        """Whether a patient has a row at each of several landmarks."""
        return len(self.study.landmarks) > 1

    @property
    def has_given_folds(self) -> bool:
        """Whether the user gave the folds, which are then taken for centres."""
        return self.study.scheme is None and not self.study.is_external

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each scored model's colour: the first for the recommended, and grey for Kaplan-Meier.

        A baseline with gaps has none. It is scored on other rows, so it shares no figure or table
        with the scores of all rows.
        """
        scored, best = self.comparison.summary().index, self.comparison.recommended()
        names = [name for name in scored if name != self.study.gapped_baseline]
        with_features = [name for name in names if name not in self.study.names_of(KaplanMeier)]
        with_features.sort(key=lambda name: name != best)
        colours = dict(zip(with_features, cycle(COLOURS + MORE_COLOURS)))
        return {name: colours.get(name, GREY) for name in names}

    def colours_in(self, table: pd.DataFrame) -> dict[str, str]:
        """Give the colours of the models that have rows in a table."""
        return {name: self.colours[name] for name in self.colours if name in set(table["model"])}

    @cached_property
    def causes(self) -> list[Cause]:
        """The causes that any model predicts."""
        numbered = enumerate(self.comparison.causes, start=1)
        causes = [Cause(number, name, f"Cause “{name}”. ") for number, name in numbered]
        causes = causes or [Cause(event_name=self.event_name)]
        return [cause for cause in causes if self.models(cause)]

    @cached_property
    def held_out(self) -> dict[str, HeldOut]:
        """Each scored model's predictions for the rows that it had not seen."""
        return {name: HeldOut.of(self.comparison, name) for name in self.colours}

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The comparison's intervals, worked out once."""
        return self.scored(self.comparison.intervals())

    @cached_property
    def small_folds(self) -> list[str]:
        """The folds of so few patients that their names or scores could point to one."""
        patients = self.study.cohort.groups
        return [split.name for split in self.study.splits if not may_be_shown(patients[split.test])]

    def time_text(self, time: float) -> str:
        """Format a time for a cell or a heading, with any unit."""
        return time_text(time, self.study.unit)

    def moment(self, time: float) -> str:
        """Format a time for a sentence, with any unit."""
        return moment(time, self.study.unit)

    def deadline(self, time: float) -> str:
        """Say by when a risk is meant: ``by 24 months``, with visits ``from the landmark``."""
        origin = " from the landmark" if self.study.landmarks else ""
        return f"by {self.moment(time)}{origin}"

    def models(self, cause: Cause) -> list[str]:
        """List the models that predict this cause; Kaplan-Meier only if no other does."""
        names = list(self.colours_in(cause.rows(self.intervals)))
        return [name for name in names if name not in self.study.names_of(KaplanMeier)] or names

    def focus(self, cause: Cause) -> str:
        """Choose the model shown in detail: the recommended one of those that predict the cause."""
        names = self.models(cause)
        return self.comparison.recommended(names) or names[0]

    def scored(self, table: pd.DataFrame) -> pd.DataFrame:
        """Select the rows of the models that finished every fold."""
        return table[table["model"].isin(list(self.colours))]

    def calibration(self, name: str, time: float, cause: Cause) -> Calibration:
        """Give a model's calibration at a time, worked out once."""
        if (key := (name, time, cause)) not in self._calibrations:
            self._calibrations[key] = self.held_out[name].calibration(time, cause.number)
        return self._calibrations[key]

    def why_unexplained(self) -> str | None:
        """Say why there is no importance and there are no mean curves, if that is so."""
        if self.study.is_given:
            return "Only predictions were given. Importance and mean curves need the models."
        if self.study.recalibrated_from is not None:
            return "The update leaves the model's weights alone. Its run's report has this."
        if not self.study.scoring.explain:
            return "This is measured while the models are fitted. To have it, pass explain=True."
        if any(unit.explanations for unit in self.comparison.results if unit.name in self.colours):
            return None
        return "No model here has features."

    def as_drawn(self, incidence: Any) -> Any:
        """Turn the incidence of one kind of event into survival. Competing ones stay incidence."""
        return incidence if self.comparison.causes else 1 - incidence

    def label_curves(self, axes: Axes, cause: Cause | None = None) -> None:
        """Set the labels and limits of axes that hold curves ``as_drawn``, of any one cause."""
        axes.set(xlabel=self.time_label, xlim=(0, self.comparison.grid.horizon))
        if self.comparison.causes:
            of_cause = "" if cause is None else f" of “{cause.name}”"
            axes.set(ylabel=f"Cumulative incidence{of_cause}", ylim=(0, min(axes.get_ylim()[1], 1)))
        else:
            axes.set(ylabel=f"Free of {self.causes[0].event}", ylim=(0, 1.02))
        in_percent(axes.yaxis)

    def with_cause_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the causes' names in place of their numbers."""
        return table.assign(cause=table["cause"].map(dict(enumerate(self.comparison.causes, 1))))
