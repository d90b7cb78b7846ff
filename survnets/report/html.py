"""``report.html``: one self-contained page, with no patient's row in it."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from survnets.errors import SurvnetsError, warn
from survnets.io.writing import write_csv, write_text
from survnets.report.page import Blocks, Data, Picture, Subject
from survnets.report.sections import SECTIONS
from survnets.report.style import on_the_page, save_figure
from survnets.report.tables import describe_counts
from survnets.study.results import Comparison


def write_report(
    comparison: Comparison,
    folder: str | Path,
    title: str = "Survival models",
    *,
    facts: Mapping[str, str] | None = None,
    command: str | None = None,
    time_label: str = "Time",
    folds_from: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write ``report.html`` with its ``figures/`` and ``tables/``, and return the page's path.

    ``comparison`` comes from ``compare`` or ``evaluate``; with ``explain=True`` it also gives
    importance and predicted curves. ``facts`` are further lines about the cohort, ``command``
    repeats the run, and ``folds_from`` names the column of any given folds. A section that fails
    says so, with a warning, and the others are written.
    """
    folder = Path(folder).expanduser()
    if not isinstance(comparison, Comparison) or comparison.summary().empty:
        raise SurvnetsError(
            "A report needs the result of compare or evaluate, with a scored model."
        )
    taken = [name for name in ("report.html", "figures", "tables") if (folder / name).exists()]
    if taken and not overwrite:
        raise SurvnetsError(
            f"{folder / taken[0]} exists. Choose another folder, or overwrite=True."
        )
    subject = Subject(comparison, facts or {}, command, time_label, folds_from)
    with on_the_page():
        sections = [_written(*section, subject, folder) for section in SECTIONS]
    loader = PackageLoader("survnets.report", ".")
    environment = Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
    page = environment.get_template("report.html.jinja").render(
        title=title, subtitle=describe_counts(comparison), sections=sections
    )
    write_text(page, folder / "report.html")
    return folder / "report.html"


def _written(
    anchor: str, title: str, make: Callable[[Subject], Blocks], subject: Subject, folder: Path
) -> dict[str, Any]:
    """The section as the template takes it, once its figures and tables are on disk."""
    section: dict[str, Any] = {"anchor": anchor, "title": title, "has_failed": False}
    blocks, files = section.setdefault("blocks", []), section.setdefault("files", [])
    try:
        for block in make(subject):
            if isinstance(block, Data):
                write_csv(block.table, folder / "tables" / f"{block.name}.csv")
                files.append(f"tables/{block.name}.csv")
            elif isinstance(block, Picture):
                save_figure(block.figure, folder / "figures" / block.name)
                svg = b64encode((folder / "figures" / f"{block.name}.svg").read_bytes()).decode()
                blocks.append(("Picture", {"svg": svg, "caption": block.caption}))
            else:
                blocks.append((type(block).__name__, block))
    except Exception as error:
        section["has_failed"] = True
        warn(f"The report's section '{title}' is incomplete; the results are unharmed. {error!r}")
    return section
