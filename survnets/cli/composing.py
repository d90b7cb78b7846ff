"""From a command line to a composed config: where configs are found, and what Hydra is given."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from survnets.cli.overrides import Translator, key_of
from survnets.errors import SurvnetsError
from survnets.settings import Settings
from survnets.shipped import CONFIGS


def search_path(flags: Namespace) -> ConfigSearchPath:
    """The user's folders, and then the shipped configs, which so fill in what those lack."""
    path = create_config_search_path(None)
    folders = {"main": flags.config_path, "command-line": flags.config_dir, "survnets": CONFIGS}
    for provider, folder in folders.items():
        if folder is not None:
            path.prepend(provider, _source(str(folder)), SearchPathQuery(provider="schema"))
    return path


def _source(folder: str) -> str:
    if "://" in folder:
        return folder
    if not Path(folder).expanduser().is_dir():
        raise SurvnetsError(
            f"There is no folder of configs at {folder}. Give its folder as --config-path, and a "
            "file's name as --config-name."
        )
    return f"file://{Path(folder).expanduser().absolute()}"


@dataclass(frozen=True)
class Composition:
    """A command line as Hydra reads it.

    Attributes:
        typed: The user's overrides, with those of ``hydra.sweeper.params`` in a multirun.
        overrides: The same, checked and quoted for Hydra.
        config: What they compose, less any values that are swept.
        variables: The names that values interpolate, and that are no settings of the command.
        is_sweep: Whether it is a multirun, by the flag or by ``hydra.mode``.
    """

    typed: list[str]
    overrides: list[str]
    config: DictConfig
    variables: list[str]
    is_sweep: bool

    @classmethod
    def of(
        cls, command: str, settings: type[Settings], loader: ConfigLoader, flags: Namespace
    ) -> Self:
        """Compose the config, and refuse a key that means nothing."""
        name, typed = flags.config_name or command, flags.overrides
        own_path = [word for word in typed if key_of(word) == "hydra.searchpath"]
        translator = Translator(command, settings, loader, name, own_path, flags.multirun)
        overrides = [translator.translate(word) for word in typed]
        config = loader.load_configuration(name, overrides, RunMode.MULTIRUN)
        is_sweep = flags.multirun or config.hydra.mode == RunMode.MULTIRUN
        if is_sweep:
            from_file, outranked = _sweeper_params(config), set(map(key_of, typed))
            typed = [word for word in from_file if key_of(word) not in outranked] + typed
            translator = replace(translator, is_sweep=True)
            overrides = [translator.translate(word) for word in typed]
            overrides.append("hydra.mode=MULTIRUN")
            if from_file:
                overrides.append("hydra.sweeper.params=null")
            config = loader.load_configuration(name, overrides, RunMode.MULTIRUN)
        return cls(typed, overrides, config, _variables(config, overrides, translator), is_sweep)


def _sweeper_params(config: DictConfig) -> list[str]:
    """A config file's sweep as overrides, so that it is checked and quoted as a typed one is."""
    sweeper: Any = OmegaConf.to_container(config.hydra.sweeper)
    return [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]


def _variables(config: DictConfig, overrides: Sequence[str], translator: Translator) -> list[str]:
    """A key that is no setting, and to which no value refers, is taken for a misspelling."""
    text = f"{OmegaConf.to_container(config)} {overrides}"
    referred_to = re.findall(r"[\w-]+", " ".join(re.findall(r"\$\{[^}]*", text)))
    sections = [key_of(word).partition(".")[0] for word in overrides if word.startswith("++")]
    variables = [key for key in referred_to if key not in translator.keys]
    for key in (*map(str, config), *sections):
        if key not in ("hydra", *translator.keys, *variables):
            raise translator.unknown_key(key)
    return variables
