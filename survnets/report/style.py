"""One look for all figures, and one way to write them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from survnets.io.writing import atomic_write

# Okabe and Ito's colours, which stay apart for colour-blind readers, and three more.
COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#000000", "#882255", "#999933", "#332288"),
]
GREY = "#8a8a8a"
_FOR_MANY_MODELS = ["#44AA99", "#AA4499", "#8C510A", "#117733", "#EE3377", "#6699CC", "#C2A5CF"]

# For Chinese, Japanese and Korean labels, which matplotlib's own font lacks.
_CJK_FONTS = (
    *("Noto Sans CJK JP", "WenQuanYi Micro Hei", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic"),
)
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.family": ["sans-serif", *sorted(set(_CJK_FONTS) & set(get_font_names()))],
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "svg.hashsalt": "survnets",
    "text.parse_math": False,  # a user's label with $ signs is text
}
_ON_THE_PAGE: Any = {
    "axes.edgecolor": "#566271",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "figure.constrained_layout.use": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "savefig.dpi": 160,
    "svg.fonttype": "none",  # the browser then sets the text, in any script
}


@contextmanager
def styled() -> Iterator[None]:
    """As a decorator on a function that draws, or around a block."""
    with matplotlib.rc_context(_STYLE):
        yield


@contextmanager
def on_the_page() -> Iterator[None]:
    """For the report's figures, which lay themselves out."""
    with matplotlib.rc_context(_STYLE | _ON_THE_PAGE):
        yield


def model_colours(names: Sequence[str]) -> dict[str, str]:
    """Grey for Kaplan-Meier, which is the reference."""
    colours = cycle([*COLOURS, *_FOR_MANY_MODELS])
    return {name: GREY if name == "km" else next(colours) for name in names}


@styled()
def write_figure(figure: Figure, stem: Path) -> None:
    save_figure(figure, stem)


def save_figure(figure: Figure, stem: Path) -> None:
    """As SVG and PNG, in the style in force. The same figure gives the same bytes."""
    for suffix in ("svg", "png"):
        with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as draft:
            figure.savefig(draft, metadata={"Date": None})
