"""The configs that come with survnets. Help reads them, so nothing heavy is imported here."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A checkout has them beside the package; a wheel has them inside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def choices(group: str, command: str | None = "train") -> list[str]:
    """The options of a config group for a command, or with None for any."""
    paths = sorted((CONFIGS / group).glob("*.yaml"))
    if group == "experiment" and command is not None:
        # An experiment is for analyze if it chooses analyses, and otherwise for train.
        paths = [
            path for path in paths if ("/analysis:" in path.read_text()) == (command == "analyze")
        ]
    return [path.stem for path in paths]
