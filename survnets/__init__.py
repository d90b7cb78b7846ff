"""Train, compare and reuse survival models."""

from typing import TYPE_CHECKING

from survnets.lazy import lazy_exports

if TYPE_CHECKING:
    from survnets.data.simulation import simulate as simulate
    from survnets.data.source import read_table as read_table
    from survnets.models.saving import load_model as load_model
    from survnets.outcome import make_outcome as make_outcome
    from survnets.report.html import write_report as write_report
    from survnets.study.comparison import compare as compare

__getattr__, __all__ = lazy_exports(
    __name__,
    SurvnetsError="errors",
    SurvnetsWarning="errors",
    compare="study.comparison",
    load_model="models.saving",
    make_outcome="outcome",
    read_table="data.source",
    simulate="data.simulation",
    write_report="report.html",
)
