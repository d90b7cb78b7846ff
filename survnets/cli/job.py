"""One call of a command."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from survnets.cli.overrides import key_of
from survnets.errors import literal
from survnets.runs.output import LOGISTICS


@dataclass(frozen=True)
class Job:
    """A command's ``config`` as plain values, and what the user typed for it.

    Attributes:
        overrides: The keys with their values.
        config_flags: The flags that name a config file of the user's.
    """

    config: dict[str, Any]
    overrides: Sequence[str]
    config_flags: Sequence[str] = ()

    @property
    def typed_keys(self) -> list[str]:
        """The keys of the overrides, less Hydra's own."""
        return [key for key in map(key_of, self.overrides) if not key.startswith("hydra")]

    def repeat_command(self, command: str) -> str:
        """Without what cannot change the results, and with files by name alone: it is shared."""
        words = []
        for word in self.overrides:
            key = key_of(word)
            if key in ("data.path", "run", "predictions"):
                path = self.config["data"]["path"] if key == "data.path" else self.config[key]
                word = f"{key}={literal(Path(str(path)).name)}"
            if not key.startswith((*LOGISTICS, "hydra")):
                words.append(word)
        return shlex.join(["survnets", command, *self.config_flags, *words])
