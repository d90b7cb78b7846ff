"""``report.html``: one self-contained page, with no patient's row in it."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader

from survnets.files import write_text
from survnets.report import comparison_figures
from survnets.report.style import write_figure
from survnets.report.tables import MARK, describe_grid, readable_summary
from survnets.study.results import Comparison


def write_report(
    comparison: Comparison, folder: Path, title: str, facts: Mapping[str, str]
) -> None:
    """Write the page, and its figures under ``figures/``. ``facts`` describe data and method."""
    drawings = {
        "scores": (
            comparison_figures.scores_by_fold,
            "A dot for each fold, and a bar for the mean.",
        ),
        "over_time": (comparison_figures.scores_over_time, "Scores over time, as the folds' mean."),
    }
    if not comparison.table("history").empty:
        caption = (
            "Learning curves, a line for each fold. Weights are those of the held-out minimum."
        )
        drawings["learning"] = (comparison_figures.learning_curves, caption)
    figures = []
    for name, (draw, caption) in drawings.items():
        write_figure(draw(comparison), folder / "figures" / name)
        svg = b64encode((folder / "figures" / f"{name}.svg").read_bytes()).decode()
        figures.append({"svg": svg, "caption": caption})

    summary = comparison.summary()
    timed = [key for key in summary if key.startswith(("auc", "brier")) and key[-3:] != "_sd"]
    environment = Environment(loader=PackageLoader("survnets.report", "."), autoescape=True)
    page = environment.get_template("report.html.jinja").render(
        title=title,
        facts={**facts, "Scored at": describe_grid(comparison.grid)},
        n_folds=comparison.n_folds,
        tables=[readable_summary(summary, keys, comparison.marks) for keys in (None, timed)],
        marks=[f"{MARK} {line}" for line in comparison.mark_lines()],
        notes=comparison.notes,
        figures=figures,
        failures=comparison.failures.values(),
    )
    write_text(page, folder / "report.html")
