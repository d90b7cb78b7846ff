"""One look for all figures, and one way to write them."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from survnets.io.writing import atomic_write

# Okabe and Ito's colours, which stay apart for colour-blind readers, come first.
_OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS = [*_OKABE_ITO, "#882255", "#999933", "#332288"]
MORE_COLOURS = ["#44AA99", "#AA4499", "#8C510A", "#117733", "#EE3377", "#6699CC", "#C2A5CF"]
GREY = "#8a8a8a"

# For Chinese, Japanese and Korean labels, which matplotlib's own font lacks.
_CJK_FONTS = {
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
}
# For matplotlib's rc_context, both while a figure is made and while it is saved.
STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.family": ["sans-serif", *sorted(_CJK_FONTS & set(get_font_names()))],
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "svg.hashsalt": "survnets",
    "text.parse_math": False,  # a user's label with $ signs is text
}
# The report's figures lay themselves out.
REPORT_STYLE: Any = STYLE | {
    "axes.edgecolor": "#566271",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "figure.constrained_layout.use": False,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 1.3,
    "legend.handlelength": 1.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "savefig.dpi": 160,
    "svg.fonttype": "none",  # the browser then sets the text, in any script
}


def save_figure(figure: Figure, stem: Path) -> None:
    """Write ``stem`` as SVG and PNG, in the style in force. One figure always gives one file."""
    for suffix in ("svg", "png"):
        with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as draft:
            figure.savefig(draft, metadata={"Date": None})
