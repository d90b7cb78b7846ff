"""Breaking a figure's labels into lines, so that none is cut short."""

import re
from functools import cache
from typing import Any

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font

_POINTS_PER_INCH = 72
# In ems. A Chinese character takes one, and the box that stands for a missing one a little more.
_FOREIGN_WIDTH = 1.15
# A line may end after a space, or after the marks that part the words of a column's name.
_WORD = re.compile(r"[^ _/]+[ _/]*|[ _/]+")
# An accent or a closing mark stays with the letter before it.
_LETTER = re.compile(".[\u0300-\u036f\u3099\u309a\u3001\u3002\u300d\u30fc\uff09)”]?")


def wrapped(label: Any, width: float = 2.0, size: float = 9) -> str:
    """Break a label into lines, between words where it can and otherwise between letters.

    Args:
        label: Any value, which is shown as text.
        width: The room for a line, in inches.
        size: Of the font, in points.
    """
    lines = [""]
    for word in _WORD.findall(" ".join(str(label).split())):
        pieces = [word] if text_width(word.rstrip(), size) <= width else _LETTER.findall(word)
        for piece in pieces:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def text_width(text: str, size: float = 9) -> float:
    """Measure a text's longest line in inches, in a font of ``size`` points."""
    ems = max(sum(map(_letter_width, line)) for line in text.split("\n"))
    return ems * size / _POINTS_PER_INCH


def text_height(text: str, size: float = 9) -> float:
    """Measure all of a text's lines in inches, in a font of ``size`` points."""
    return 1.25 * (text.count("\n") + 1) * size / _POINTS_PER_INCH if text else 0.0


@cache
def _letter_width(letter: str) -> float:
    """In ems of matplotlib's own font, which is wider than those that a browser would take."""
    font = _font()
    if not font.get_char_index(ord(letter)):
        return _FOREIGN_WIDTH
    return font.load_char(ord(letter)).linearHoriAdvance / 2**16 / 100  # a fixed-point number


@cache
def _font() -> FT2Font:
    font = FT2Font(findfont("DejaVu Sans"))
    font.set_size(100, _POINTS_PER_INCH)
    return font
