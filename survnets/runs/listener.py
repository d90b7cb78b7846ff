"""How a run tells of its progress."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from survnets.errors import warn

if TYPE_CHECKING:
    from survnets.analyses.findings import Findings
    from survnets.study.results import Comparison
    from survnets.study.units import Unit, UnitResult


class Listener:
    """Hears what a run has to tell. This one only warns; the command line's prints everything."""

    def say(self, text: str = "") -> None:
        """A line on what is happening, or on where a result is."""

    def facts(self, facts: Mapping[str, str]) -> None:
        """Facts by title: of the table, the method, each search's space and the number of fits."""

    def progress(
        self, results: Iterable["UnitResult"], units: Sequence["Unit"]
    ) -> Iterable["UnitResult"]:
        """Pass on the results of the ``units`` as they finish."""
        return results

    def epoch(self, unit: "Unit", latest: Mapping[str, Any]) -> None:
        """A long fit's latest ``epoch``, ``train_loss``, ``val_loss`` and ``val_c``."""

    def comparison(self, comparison: "Comparison") -> None:
        """The scores, once they are all there."""
        for line in comparison.mark_lines():
            warn(line)

    def findings(self, findings: "Findings") -> None:
        """The results of an analysis."""
