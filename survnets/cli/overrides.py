"""From what the user typed to what Hydra parses."""

import re
from collections.abc import Collection, Sequence
from itertools import islice
from math import prod

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from survnets.cli.help import CONFIGS, choices
from survnets.errors import SurvnetsError, unknown

# Their values are paths, column names or labels, and stay text whatever they look like.
_TEXT_KEYS = {
    *("data.path", "data.time", "data.event", "data.event_value", "data.id"),
    *("data.entry", "data.upper", "data.start", "data.end", "data.sheet", "by", "where"),
    "baseline",
    *("cv.column", "encoder.group_by", "tracking.experiment", "output", "run", "resume"),
}
_TEXT_LIST_KEYS = {"data.features", "data.drop", "data.categorical", "data.keep", "data.missing"}
_FLAGS_WITH_VALUE = {
    "-c",
    "--cfg",
    "-p",
    "--package",
    "-cd",
    "--config-dir",
    "-cn",
    "--config-name",
}
_OTHER_KEYS = {
    "data": " A file of your own is data.path=FILE.",
    "cv": " The number of folds is cv.folds=N.",
}
_MOST_JOBS = 10_000
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+)\s*(?:,|$)""")


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra's own flags, which may stand anywhere, and the overrides."""
    flags: list[str] = []
    overrides: list[str] = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        is_flag = argument.startswith("-") or previous in _FLAGS_WITH_VALUE
        (flags if is_flag else overrides).append(argument)
    return flags, overrides


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def translate(command: str, override: str, flags: Collection[str]) -> str:
    """Check the key, quote text, and let a section take keys that its file does not list.

    A section's defaults stand in the class that it builds, which also refuses a wrong key.
    """
    key, value = key_of(override), override.partition("=")[2]
    if key.startswith(("hydra", "~")):
        return override
    if "=" not in override:
        raise SurvnetsError(
            f"'{override}' is not of the form key=value. Put quotes around a value with spaces, "
            "and name a table as data.path=FILE."
        )
    primary = yaml.safe_load((CONFIGS / f"{command}.yaml").read_text())
    groups = [
        name for entry in primary.pop("defaults") if isinstance(entry, dict) for name in entry
    ]
    if key == "model" and "models" in primary:  # here no group, which Hydra would take it for
        key = "models"
    if (section := key.partition(".")[0]) not in (known := [*groups, *primary]):
        raise unknown("key", section, ["model" if own == "models" else own for own in known])

    is_sweep = "-m" in flags or "--multirun" in flags
    if key in groups:
        if not any(flag.startswith(("-cd", "--config-dir")) for flag in flags):
            for option in re.findall(r"[^\s,\[\]]+", value):
                if option not in choices(key, command) and "(" not in value:
                    problem = unknown(key, option, choices(key, command))
                    raise SurvnetsError(f"{problem}{_OTHER_KEYS.get(key, '')}")
        return f"{key}={value}"
    is_several_codes = (key == "data.event_value" and value != _unbracketed(value)) or (
        key == "data.causes" and not value.startswith("{")
    )
    if (key in _TEXT_LIST_KEYS or is_several_codes) and value != "null":
        lists = re.split(r"(?<=\]),(?=\[)", value) if is_sweep else [value]
        value = ",".join(f"[{_quoted_items(_unbracketed(own))}]" for own in lists)
    elif key == "data.causes" and value != "null":  # Hydra takes no accent in a dict's key
        value = _quoted(value)
    elif key in _TEXT_KEYS and value != "null":
        value = _quoted_items(value) if is_sweep else _quoted(value)
    elif key.endswith("times") and re.fullmatch(r"[\d.]+(,[\d.]+)+", value) and not is_sweep:
        value = f"[{value}]"
    elif not _is_hydra_value(value, is_sweep):
        value = _quoted(value)
    return f"++{key}={value}"


def check_sweep_size(overrides: Sequence[str]) -> None:
    """Hydra composes every job before it starts the first."""
    sweeps = [
        own
        for own in OverridesParser.create().parse_overrides(list(overrides))
        if own.is_discrete_sweep()
    ]
    if (
        prod(sum(1 for _ in islice(own.sweep_iterator(), _MOST_JOBS + 1)) for own in sweeps)
        > _MOST_JOBS
    ):
        raise SurvnetsError(
            f"The multirun has more jobs than the limit of {_MOST_JOBS:,}. Give fewer values, or "
            "try settings within one run, by search=random."
        )


def _is_hydra_value(value: str, is_sweep: bool) -> bool:
    try:
        parsed = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return is_sweep or not parsed.is_sweep_override()


def _unbracketed(value: str) -> str:
    return value[1:-1] if value.startswith("[") and value.endswith("]") else value


def _quoted_items(text: str) -> str:
    return ",".join(_quoted(item.strip()) for item in _ITEM.findall(text))


def _quoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()
