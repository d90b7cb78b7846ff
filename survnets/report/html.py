"""``report.html``: one self-contained page, with no patient's row in it."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib import rc_context

from survnets.errors import SurvnetsError, counted, listing
from survnets.io.writing import write_csv, write_text
from survnets.report.page import Block, Blocks, Data, Picture, Subject, template_environment
from survnets.report.panel_figure import DESKTOP_WIDTH, PHONE_WIDTH, PanelFigure
from survnets.report.redaction import without_folders
from survnets.report.sections import SECTIONS
from survnets.report.style import REPORT_STYLE, rendered, save_figure
from survnets.report.tables import axis_label, describe_design
from survnets.study.counting import count, count_events
from survnets.study.results import Comparison


@dataclass
class _Section:
    """What the template shows. ``svgs`` and ``phone_svgs`` hold pictures in base 64, by name."""

    anchor: str
    title: str
    blocks: list[Block] = field(default_factory=list)
    svgs: dict[str, str] = field(default_factory=dict)
    phone_svgs: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    error: Exception | None = None


def write_report(
    comparison: Comparison,
    folder: str | Path,
    title: str = "Survival models",
    *,
    facts: Mapping[str, str] | None = None,
    command: str | None = None,
    event: str | None = None,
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
        event: What the event is called, such as ``death``. Competing causes have their names.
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
        clock = "Time from the landmark" if comparison.study.landmarks else "Time"
        time_label = axis_label(clock, comparison.study.unit)
    title, command = without_folders(title), command and without_folders(command)
    facts = {name: without_folders(fact) for name, fact in (facts or {}).items()}
    warning, caveat = facts.pop("Warning", None), facts.pop("Prediction", None)
    subject = Subject(
        comparison,
        facts=facts,
        warning=warning,
        caveat=caveat,
        command=command,
        time_label=time_label,
        folds_from=folds_from,
        event_name=event,
    )
    with rc_context(REPORT_STYLE):
        sections = [_write_section(*section, subject, folder) for section in SECTIONS]
    sections = [section for section in sections if section.blocks or section.error]

    cohort, models = comparison.study.cohort, counted(len(comparison.summary()), "model")
    counts = f"{count(cohort):,} {subject.counted}, {count_events(cohort):,} events, {models}"
    if landmarks := comparison.study.landmarks:
        counts += f", {counted(len(landmarks), 'landmark')}"
    template = template_environment().get_template("report.html.jinja")
    page = template.render(
        title=title,
        subtitle=f"{counts}; {describe_design(comparison.study)}.{_outcome(subject)}",
        sections=sections,
    )
    write_text(page, folder / "report.html")
    for section in sections:
        if section.error is not None:
            raise SurvnetsError(
                f"The report's section '{section.title}' is incomplete ({section.error!r})."
            ) from section.error
    return folder / "report.html"


def _outcome(subject: Subject) -> str:
    """Sentences for the top of the page that name the event and the unit, where they are known."""
    text = ""
    if causes := subject.comparison.causes:
        text += f" The competing causes are {listing([f'“{name}”' for name in causes], 40)}."
    elif subject.event_name is not None:
        text += f" The event is “{subject.event_name}”."
    if subject.study.unit is not None:
        text += f" Times are in {subject.study.unit}."
    return text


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
                if isinstance(block.figure, PanelFigure):
                    block.figure.arrange(PHONE_WIDTH)
                    svg = rendered(block.figure, "svg")
                    section.phone_svgs[block.name] = b64encode(svg).decode()
                    block.figure.arrange(DESKTOP_WIDTH)
                save_figure(block.figure, folder / "figures" / block.name)
                svg = (folder / "figures" / f"{block.name}.svg").read_bytes()
                section.svgs[block.name] = b64encode(svg).decode()
            section.blocks.append(block)
    except Exception as error:
        section.error = error
    return section
