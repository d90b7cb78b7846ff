"""The names under which a run compares and saves its models."""

import re
from collections.abc import Iterable

from survnets.errors import SurvnetsError

# What any common system refuses in a folder's name, so that a run can be copied anywhere.
_NO_FOLDER = re.compile(
    r'[/\\:*?"<>|\x00-\x1f]|^[. ]|[. ]$|^$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE
)
_MOST_BYTES = 200


def name_and_config(choice: str) -> tuple[str, str]:
    """The two parts of ``clinical:cox``. A plain ``cox`` is both."""
    name, colon, config = str(choice).rpartition(":")
    return (name if colon else config), config


def configs_by_name(choices: Iterable[str]) -> dict[str, str]:
    """The config that each of the ``choices`` takes, under the name that it gives it."""
    pairs = [name_and_config(choice) for choice in choices]
    require_folder_names(name for name, _ in pairs)
    return dict(pairs)


def require_folder_names(names: Iterable[str]) -> None:
    """Refuse names that cannot each have a folder of their own."""
    seen: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str) or _NO_FOLDER.search(name) or len(name.encode()) > _MOST_BYTES:
            raise SurvnetsError(
                f"A model's name becomes its folder, and {name!r} cannot be one. Choose a short "
                "name of letters, digits and underscores."
            )
        if (earlier := seen.get(name.casefold())) == name:
            raise SurvnetsError(
                f"Two models are called '{name}'. Give one another name, as in "
                "'model=[clinical:cox,cox]'."
            )
        if earlier is not None:
            raise SurvnetsError(
                f"The names '{earlier}' and '{name}' differ in letter case alone, so on some "
                "systems the two models would share a folder. Rename one."
            )
        seen[name.casefold()] = name
