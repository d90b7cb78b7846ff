"""When two spellings are the same name or label, and which spellings mean "missing"."""

import re
import unicodedata
from collections.abc import Iterable

# All in lower case. Those of MISSING are gaps anywhere, and the others only where a number is due.
DASHES = ("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}")
_NOT = (
    "known",
    "available",
    "done",
    "recorded",
    "reported",
    "stated",
    "specified",
    "documented",
    "assessed",
    "evaluated",
    "measured",
    "tested",
    "collected",
)
UNKNOWN = (
    "unknown",
    "unk",
    "unavailable",
    "no data",
    *(f"not{space}{word}" for word in _NOT for space in " _"),
)
_NO_VALUE = (*UNKNOWN, "not applicable", "not_applicable", "pending", "discrepancy")
_BLANKS = ("na", "n/a", "n.a.", "nan", "nat", "null", "missing")
MISSING = (
    *_BLANKS,
    "#n/a",
    "#na",
    "#null!",
    ".",
    "?",
    # The apostrophe keeps a spreadsheet from reading a formula.
    *(f"'{dash}" for dash in DASHES),
    # Brackets set a placeholder apart from the labels, as in [Not Available].
    *(
        f"{left}{word}{right}"
        for word in (*_BLANKS, *_NO_VALUE)
        for left, right in ("[]", "()", "<>")
    ),
)
NO_NUMBER = frozenset(["", "none", "..", "...", *MISSING, *DASHES, *_NO_VALUE])

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\ufeff]")
_CODE = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")


def tidy(text: str) -> str:
    """Compose the accents, and leave single spaces inside and none around."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def canonical(text: str) -> str:
    """Reduce a name to what matters: no letter case or spacing, and 07.0 the same as 7."""
    text = tidy(text).casefold().replace(" ", "").replace("_", "")
    code = _CODE.fullmatch(text)
    return f"{code[1]}{code[2]}.{code[3] or ''}" if code else text


def matches(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Map each ``wanted`` spelling to the ``present`` one that is the same, or alone is like it."""
    wanted, exact = sorted(wanted), set(present)
    found = {name: name for name in wanted if name in exact}
    if len(found) < len(wanted):
        alike: dict[str, list[str]] = {}
        for name in exact:
            alike.setdefault(canonical(name), []).append(name)
        for name in wanted:
            if name not in found and len(similar := alike.get(canonical(name), [])) == 1:
                found[name] = similar[0]
    return found


def renaming(present: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map each ``present`` name that is ``wanted`` under another spelling to that spelling."""
    present, wanted = set(present), set(wanted)
    found = matches(wanted - present, present)
    return {old: new for new, old in found.items() if old not in wanted}


def words(name: str) -> list[str]:
    """Split a name into lower-case words: ``PatientID_2`` has the words patient and id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def in_order(labels: Iterable[str]) -> list[str]:
    """Sort by value if all are numbers, and otherwise alphabetically, whatever the letter case."""
    alphabetical = sorted(labels, key=lambda label: (label.casefold(), label))
    try:
        return sorted(alphabetical, key=float)
    except ValueError:
        return alphabetical
