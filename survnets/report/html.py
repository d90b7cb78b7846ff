"""``report.html``: one self-contained page, with no patient's row in it."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib import rc_context

from survnets.errors import SurvnetsError, counted
from survnets.io.writing import write_csv, write_text
from survnets.report.page import Block, Blocks, Data, Picture, Subject, template_environment
from survnets.report.redaction import without_folders
from survnets.report.sections import SECTIONS
from survnets.report.style import REPORT_STYLE, save_figure
from survnets.report.tables import describe_design
from survnets.study.counting import count, count_events
from survnets.study.results import Comparison


@dataclass
class _Section:
    """What the template shows. ``svgs`` holds each picture in base 64, by its name."""

    anchor: str
    title: str
    blocks: list[Block] = field(default_factory=list)
    svgs: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    error: Exception | None = None


def write_report(
    comparison: Comparison,
    folder: str | Path,
    title: str = "Survival models",
    *,
    facts: Mapping[str, str] | None = None,
    command: str | None = None,
    unit: str | None = None,
    time_label: str | None = None,
    folds_from: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write ``report.html`` with its ``figures/`` and ``tables/``, and return the page's path.

    A section that fails says so. The others are written, and then an error is raised.

    Args:
        comparison: What ``compare`` or ``evaluate`` gave. With ``explain=True`` it also has
            importance and predicted curves.
        folder: Where to write.
        title: The page's heading.
        facts: Further lines about the cohort, each under its title.
        command: The command that repeats the run.
        unit: That of the times, such as ``months``, for every axis, table and sentence.
        time_label: The label of the time axes; by default ``Time`` and any unit.
        folds_from: The column that gave the folds, if one did.
        overwrite: Whether to replace a report that is in the folder.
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
    if unit is not None:
        comparison = comparison.in_unit(unit)
    if time_label is None:
        time_label = "Time" if comparison.study.unit is None else f"Time ({comparison.study.unit})"
    title, command = without_folders(title), command and without_folders(command)
    facts = {name: without_folders(fact) for name, fact in (facts or {}).items()}
    warning, caveat = facts.pop("Warning", None), facts.pop("Prediction", None)
    subject = Subject(comparison, facts, warning, caveat, command, time_label, folds_from)
    with rc_context(REPORT_STYLE):
        sections = [_write_section(*section, subject, folder) for section in SECTIONS]
    sections = [section for section in sections if section.blocks or section.error]

    cohort, models = comparison.study.cohort, counted(len(comparison.summary()), "model")
    counts = f"{count(cohort):,} {subject.counted}, {count_events(cohort):,} events, {models}"
    if landmarks := comparison.study.landmarks:
        counts += f", {counted(len(landmarks), 'landmark')}"
    template = template_environment().get_template("report.html.jinja")
    page = template.render(
        title=title, subtitle=f"{counts}; {describe_design(comparison.study)}", sections=sections
    )
    write_text(page, folder / "report.html")
    for section in sections:
        if section.error is not None:
            raise SurvnetsError(
                f"The report's section '{section.title}' is incomplete ({section.error!r})."
            ) from section.error
    return folder / "report.html"


def _write_section(
    anchor: str, title: str, make: Callable[[Subject], Blocks], subject: Subject, folder: Path
) -> _Section:
    """Make a section's blocks, and put its figures and tables on disk."""
    section = _Section(anchor, title)
    try:
        for block in make(subject):
            if isinstance(block, Data):
                table = block.table
                if subject.study.unit is not None and "time" in table:
                    table = table.assign(time_unit=subject.study.unit)
                write_csv(table, folder / "tables" / f"{block.name}.csv")
                section.files.append(f"tables/{block.name}.csv")
                continue
            if isinstance(block, Picture):
                save_figure(block.figure, folder / "figures" / block.name)
                svg = (folder / "figures" / f"{block.name}.svg").read_bytes()
                section.svgs[block.name] = b64encode(svg).decode()
            section.blocks.append(block)
    except Exception as error:
        section.error = error
    return section
