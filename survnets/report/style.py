"""One look for all figures, and one way to write them."""

import re
import warnings
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import get_cachedir
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from survnets.errors import warn
from survnets.io.writing import atomic_write

# Okabe and Ito's colours, which stay apart for colour-blind readers, come first.
_OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS = [*_OKABE_ITO, "#882255", "#999933", "#332288"]
MORE_COLOURS = ["#44AA99", "#AA4499", "#8C510A", "#117733", "#EE3377", "#6699CC", "#C2A5CF"]
GREY = "#8a8a8a"

# For Chinese, Japanese and Korean labels, which matplotlib's own font lacks. A letter comes from
# the first installed font that has it.
_CJK_FONTS = [
    # Linux
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans JP",
    "Noto Sans SC",
    "Source Han Sans",
    "IPAexGothic",
    "IPAGothic",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    # macOS
    "Hiragino Sans",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    # Windows
    "Yu Gothic",
    "MS Gothic",
    "Microsoft YaHei",
    "Malgun Gothic",
]
_INSTALLED = set(get_font_names())
_MISSING_GLYPH = r"Glyph \d+ .* missing from"
# For matplotlib's rc_context, both while a figure is made and while it is saved.
STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.family": ["sans-serif", *(name for name in _CJK_FONTS if name in _INSTALLED)],
    "font.size": 9,
    "legend.frameon": False,
    "savefig.bbox": "tight",  # so that no label is cut at the edge
    "savefig.dpi": 200,
    "svg.fonttype": "none",  # the browser then sets the text, in any script
    "svg.hashsalt": "survnets",
    "text.hinting": "no_hinting",  # so that a label is as wide in a PNG as it was measured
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
    "savefig.bbox": "standard",
    "savefig.dpi": 160,
}


def save_figure(figure: Figure, stem: Path) -> None:
    """Write ``stem`` as SVG and PNG, in the style in force. One figure always gives one file."""
    for suffix in ("svg", "png"):
        with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as draft:
            draft.write_bytes(rendered(figure, suffix))


def rendered(figure: Figure, file_format: str) -> bytes:
    """Draw a figure as ``svg`` or ``png``, without matplotlib's warning for each missing letter."""
    content = BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(content, format=file_format, metadata={"Date": None})
    for warning in caught:
        if not re.match(_MISSING_GLYPH, str(warning.message)):
            warnings.warn(warning.message, stacklevel=2)
        elif file_format == "png":
            _warn_once_of_missing_font()
    return content.getvalue()


@cache
def _warn_once_of_missing_font() -> None:
    warn(
        "No font here has all the letters of the labels, so PNG figures show boxes for some. Pages "
        "and SVG figures hold them as text. For Chinese, Japanese or Korean, install Noto Sans "
        f"CJK, and delete matplotlib's list of fonts in {get_cachedir()}."
    )
