"""The settings that all analyses share."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar

import pandas as pd
from matplotlib import rc_context
from pydantic import Field

from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.report.style import STYLE
from survnets.settings import Seed, Settings

Confidence = Annotated[float, Field(gt=0, lt=1)]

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
    needs_independent_rows: ClassVar[bool] = True

    @abstractmethod
    def run(self, sample: Sample) -> Findings:
        """Analyse the sample."""

    def findings(self, sample: Sample) -> Findings:
        """Call ``run`` in the figures' style, and note if it takes one patient for several."""
        with rc_context(STYLE):
            findings = self.run(sample)
        if self.reads_data and self.needs_independent_rows:
            return findings | Findings(notes=_repeated_ids(sample))
        return findings

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name. They help to find a file's header."""
        return []

    def sample(self, source: Source) -> Sample:
        """Read the rows that this analysis takes."""
        source = Source.build(source.get_params() | (self.data or {}))
        if source.causes is not None and not self.takes_causes:
            raise SurvnetsError(_ONE_EVENT_ONLY)
        names = [name for name in (self.by, *self.column_names()) if name is not None]
        cells = source.read_cells(names) if self.reads_data else pd.DataFrame()
        if self.where is not None and self.reads_data:
            cells = source.filtered(cells, self.where)
        return Sample(source, cells, self.by)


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
    ids = sample.ids
    if ids is None or sample.source.entry is not None or not ids.dropna().duplicated().any():
        return []
    return [
        f"Some values of {ids.name} repeat. Intervals and tests take rows as independent, and so "
        "claim too much; only those of Cox and Fine-Gray regression allow for that."
    ]
