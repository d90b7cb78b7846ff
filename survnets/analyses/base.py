"""The settings that all analyses share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import pandas as pd
from matplotlib import rc_context
from pydantic import Field

from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.analyses.visits import rows_at_risk
from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.report.style import STYLE
from survnets.settings import Seed, Settings

Confidence = Annotated[float, Field(gt=0, lt=1)]

# The keys of the data that say who is at risk, and when. No analysis may pass them over.
_POPULATION_KEYS = ("entry", "upper", "landmark")

_ONE_EVENT_ONLY = (
    "Only analysis=incidence takes data.causes. The other analyses need one kind of event: add "
    "data.causes=null, and list all causes in data.event_value. For the hazard of one cause, list "
    "the others in data.censored; survival curves then overstate its risk."
)


class Analysis(Settings, ABC):
    """One classical analysis. A subclass declares its settings as fields, and defines ``run``.

    Args:
        by: A column of groups.
        where: A filter of the rows, such as ``age >= 50``.
        data: Keys of the command's data section, changed for this analysis alone.
        random_state: The seed of whatever is random in it.
    """

    by: str | None = None
    where: str | None = None
    data: dict[str, Any] | None = None
    random_state: Seed = 0

    needs_target = True
    reads_data: ClassVar[bool] = True
    takes_causes: ClassVar[bool] = False
    # What may go to MLflow: tables by name, and figures by the start of theirs. None of them may
    # have a row or a point for each patient or each event.
    shared_tables: ClassVar[tuple[str, ...]] = ()
    shared_figures: ClassVar[tuple[str, ...]] = ()

    needs_independent_rows: ClassVar[bool] = True

    @abstractmethod
    def run(self, sample: Sample) -> Findings:
        """Analyse the sample."""

    def findings(self, sample: Sample) -> Findings:
        """Call ``run`` in the figures' style, and note if it takes one patient for several."""
        with rc_context(STYLE):
            findings = self.run(sample)
        if not self.reads_data:
            return findings
        is_naive = self.needs_independent_rows and not self.is_robust
        notes = _repeated_ids(sample) if is_naive else []
        if unit := self.time_unit(sample):
            notes.append(f"Times are in {unit}.")
        return findings | Findings(notes=notes, time_unit=unit)

    @property
    def is_robust(self) -> bool:
        """Whether its settings ask for robust variances."""
        return False

    def time_unit(self, sample: Sample) -> str | None:
        """The unit of the times in the findings, if it is known."""
        return sample.source.time_unit

    def unused_keys(self) -> list[str]:
        """List the settings, and the keys such as ``data.event``, that it would ignore."""
        return []

    def groupings(self, columns: Sequence[str]) -> list[str]:
        """List those of the table's ``columns`` that the settings use as strata."""
        return []

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name. They help to find a file's header."""
        return []

    def sample(self, source: Source) -> Sample:
        """Read the rows that this analysis takes."""
        source = Source.build(source.get_params() | (self.data or {}))
        if source.causes is not None and not self.takes_causes:
            raise SurvnetsError(_ONE_EVENT_ONLY)
        for key in _POPULATION_KEYS:
            is_given = getattr(source, key) is not None
            if is_given and self.reads_data and f"data.{key}" in self.unused_keys():
                raise SurvnetsError(
                    f"{type(self).__name__} cannot use data.{key}. Leave it out, or give it to "
                    f"another analysis alone, as analysis.NAME.data.{key}."
                )
        names = [name for name in (self.by, *self.column_names()) if name is not None]
        if not self.reads_data:
            return Sample(source, pd.DataFrame(), self.by)
        source.refuse_keys_of_visits()
        if source.names_visits and "data.event" in self.unused_keys():
            raise SurvnetsError(f"{type(self).__name__} cannot use data.visit. Leave it out.")
        cells, intervals = source.read_cells(names), None
        if "data.event" not in self.unused_keys() and source.holds_visits(cells):
            cells, intervals = rows_at_risk(source, cells)
        if self.where is not None:
            cells = source.filtered(cells, self.where)
        strata = self.groupings(list(cells.columns))
        groupings = [self.by, *strata] if self.by else strata
        return Sample(source, cells, self.by, groupings=groupings, intervals=intervals)


class WeightedAnalysis(Analysis):
    """An analysis in which rows may count unequally.

    Args:
        weights: A column of case weights.
        robust: Whether variances are robust, over the rows of each ``data.id``. By default they are
            with weights. False declares that a weight counts identical patients.
    """

    weights: str | None = None
    robust: bool | None = None

    @property
    def is_robust(self) -> bool:
        """Whether its settings ask for robust variances."""
        return self.weights is not None if self.robust is None else self.robust

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name."""
        return [self.weights]


class GroupAnalysis(Analysis):
    """An analysis that is made in each group apart. A subclass defines ``run_group``."""

    @abstractmethod
    def run_group(self, sample: Sample) -> Findings:
        """Analyse the rows of one group, or all rows if there is no ``by``."""

    def run(self, sample: Sample) -> Findings:
        """Analyse each group, and merge the findings."""
        return sample.findings(self.run_group)


def _repeated_ids(sample: Sample) -> list[str]:
    """A note, if some patients have several rows."""
    if not sample.has_repeats or sample.has_intervals:
        return []
    return [
        f"Some values of {sample.source.id} repeat. Intervals and tests take rows as independent, "
        "and so claim too much. Cox and Fine-Gray regression allow for that, and so do km and aft "
        "with robust=true."
    ]
