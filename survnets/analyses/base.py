"""The settings that all analyses share."""

import shlex
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import pandas as pd
from pydantic import Field

from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.data.selection import matching_rows
from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.settings import Seed, Settings

Confidence = Annotated[float, Field(gt=0, lt=1)]


class Analysis(Settings, ABC):
    """A subclass declares its settings as fields, and defines ``run``.

    ``by`` names a column of groups, and ``where`` filters the rows. ``data`` changes keys of the
    command's data section for this analysis alone.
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
    def run(self, sample: Sample) -> Findings: ...

    def findings(self, sample: Sample) -> Findings:
        """Those of ``run``, with a note if it takes one patient's rows for several patients'."""
        found = self.run(sample)
        if self.reads_data and self.needs_independent_rows:
            return replace(found, notes=[*found.notes, *_repeated_ids(sample)])
        return found

    def column_names(self) -> list[str | None]:
        """Columns that the settings name. They help to find a file's header."""
        return []

    def sample(self, source: Source) -> Sample:
        source = Source.build(source.get_params() | (self.data or {}))
        if source.causes is not None and not self.takes_causes:
            raise SurvnetsError(_one_event_only(source))
        names = [name for name in (self.by, *self.column_names()) if name is not None]
        cells = source.read_cells(names) if self.reads_data else pd.DataFrame()
        if self.where is not None and self.reads_data:
            cells = cells[matching_rows(cells, self.where)]
        return Sample(source, cells, self.by)


def _repeated_ids(sample: Sample) -> list[str]:
    """A note, if some patients have several rows."""
    ids = sample.source.read_ids(sample.cells)
    if ids is None or sample.source.entry is not None or not ids.dropna().duplicated().any():
        return []
    return [
        f"Some values of {ids.name} repeat. Intervals and tests take rows as independent, and so "
        "claim too much; only those of Cox and Fine-Gray regression allow for that."
    ]


def _one_event_only(source: Source) -> str:
    first = ",".join(next(iter(source.cause_values.values()), ["1"]))
    return (
        "Only analysis=incidence takes data.causes. The other analyses need one kind of event, as "
        f"in data.causes=null {shlex.quote(f'data.event_value=[{first}]')}; other causes then "
        "count as censored."
    )
