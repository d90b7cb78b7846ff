"""From what the user typed to what Hydra parses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf.errors import GrammarParseError, InterpolationResolutionError

from survnets.errors import SurvnetsError, literal, unknown
from survnets.models.names import configs_by_name, name_and_config
from survnets.settings import Settings
from survnets.shipped import CONFIGS, choices

_OTHER_KEYS = {
    "data": " A file of your own is data.path=FILE.",
    "cv": " The number of folds is cv.folds=N.",
}
# An interpolation, which may hold commas, and others within it.
_INTERPOLATION = r"(?<!\\)\$\{(?:[^{}]|\{[^{}]*\})*\}"
_ITEM = re.compile(rf"""\s*('[^']*'|"[^"]*"|(?:{_INTERPOLATION}|[^,])+)\s*(?:,|$)""")
_OPTION = re.compile(r"[^\s,\[\]]+")
_BY_COLUMN = ("what_if", "data.missing", "data.inputs", "data.embed")
_PART_OF_A_KEY = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)


def model_names(value: str) -> list[str]:
    """The names that a value of ``model=`` gives, in all the jobs of a sweep."""
    return [name_and_config(option)[0] for option in _OPTION.findall(value)]


def key_of(override: str) -> str:
    """What stands before the equals sign, less any of Hydra's plus signs."""
    return override.partition("=")[0].lstrip("+")


def verbatim(text: str) -> str:
    """The value of an override that is just this text, also in a sweep."""
    return QuotedString(literal(text), Quote.single).with_quotes()


def unreadable(error: Exception) -> SurvnetsError:
    """The refusal for an error of Hydra or OmegaConf, which often leave the reason to its cause."""
    reasons = [error] if error.__cause__ is None else [error, error.__cause__]
    text = "\n".join(dict.fromkeys(str(reason) for reason in reasons if str(reason)))
    of_interpolation = (GrammarParseError, InterpolationResolutionError)
    if any(isinstance(reason, of_interpolation) for reason in reasons):
        text += (
            "\n${...} stands for the value of another key. For the text itself, such as a column "
            "of that name, put a backslash first, as in 'data.time=\\${x}'."
        )
    return SurvnetsError(f"The options cannot be read: {text}")


@dataclass(frozen=True)
class Translator:
    """Checks a command's keys, and quotes their values by the kinds that ``settings`` declares.

    Paths, column names and labels so stay text, whatever they look like. Only ``${...}`` is left to
    Hydra, which interpolates it unless a backslash stands before it.

    Attributes:
        config_name: The primary config: the command's own, or one of the user's.
        own_path: Any override of ``hydra.searchpath``, on which the options of a group depend.
    """

    command: str
    settings: type[Settings]
    loader: ConfigLoader
    config_name: str
    own_path: list[str]
    is_sweep: bool

    @cached_property
    def groups(self) -> list[str]:
        """The shipped config groups that the command takes."""
        defaults = yaml.safe_load((CONFIGS / f"{self.command}.yaml").read_text())["defaults"]
        return [name for entry in defaults if isinstance(entry, dict) for name in entry]

    @property
    def keys(self) -> list[str]:
        """The command's groups and settings."""
        return [*self.groups, *self.settings.defaults()]

    def unknown_key(self, key: str) -> SurvnetsError:
        """The refusal of a key that is none of the ``keys``."""
        return unknown("key", key, ["model" if name == "models" else name for name in self.keys])

    def translate(self, override: str) -> str:
        """The override for Hydra. A section takes any key, since its class refuses a wrong one."""
        key, value = key_of(override), override.partition("=")[2]
        if key.startswith(("hydra", "~")):
            return override
        if "=" not in override:
            raise SurvnetsError(
                f"'{override}' is not of the form key=value. Put quotes around a value with "
                "spaces, and name a table as data.path=FILE."
            )
        _require_plain_column(key, value)
        if key == "model" and "models" in self.keys:  # here no group, as Hydra would take it for
            key = "models"
        if key in self.groups:
            if key == "model":
                self._offer_named_models(value)
            self._require_options(key, value)
            is_added = override.startswith("+") and key not in self._chosen_groups()
            return f"+{key}={value}" if is_added else f"{key}={value}"
        if key.partition(".")[0] not in self.keys and self._is_own_group(key):
            return override
        if key == "output" and value != "null":  # one folder, also for a multirun
            return f"++output={_quoted(value)}"
        return f"++{key}={value if value == 'null' else self._quoted_as_due(key, value)}"

    def _options(self, group: str) -> list[str]:
        return self.loader.get_group_options(
            group, config_name=self.config_name, overrides=self.own_path
        )

    def _is_own_group(self, key: str) -> bool:
        """Whether the key chooses from a user's group, or puts a config under another package."""
        group, _, package = key.partition("@")
        return bool(package) or (not (CONFIGS / group).is_dir() and bool(self._options(group)))

    def _chosen_groups(self) -> list[str]:
        """Those in the defaults list, to which Hydra would refuse to add with a plus."""
        defaults = self.loader.compute_defaults_list(
            self.config_name, self.own_path, RunMode.MULTIRUN
        )
        return list(defaults.overrides.known_choices)

    def _offer_named_models(self, value: str) -> None:
        """Make each NAME:CONFIG an option of the group, which Hydra then treats as any other."""
        for together in re.findall(r"\[.*?\]", value):
            configs_by_name(_OPTION.findall(together))
        for option in _OPTION.findall(value):
            if ":" not in option:
                continue
            name, config = name_and_config(option)
            if not _PART_OF_A_KEY.fullmatch(name):
                raise SurvnetsError(
                    f"A model's name becomes its folder and a part of its keys, and '{name}' "
                    "cannot. Begin with a letter, and go on with letters, digits and underscores."
                )
            self._require_options("model", config)
            overrides = [*self.own_path, f"+model@renamed={config}"]
            composed = self.loader.load_configuration(self.config_name, overrides, RunMode.MULTIRUN)
            if config not in composed.get("renamed", {}):
                raise SurvnetsError(f"The config {config} has no section '{config}' to rename.")
            ConfigStore.instance().store(option, {name: composed.renamed[config]}, group="model")

    def _require_options(self, group: str, value: str) -> None:
        for_other_commands = set(choices(group, None)) - set(choices(group, self.command))
        options = sorted(set(self._options(group)) - for_other_commands)
        plain = [option for option in options if ":" not in option]
        for option in _OPTION.findall(value):
            if option not in options and "(" not in value:  # a sweep may call glob()
                raise SurvnetsError(f"{unknown(group, option, plain)}{_OTHER_KEYS.get(group, '')}")

    def _quoted_as_due(self, key: str, value: str) -> str:
        if re.fullmatch(_INTERPOLATION, value):  # which may stand for a value of any kind
            return _quoted(value)
        kinds = set(_kinds(self.settings, key.split(".")))
        if key.startswith("what_if.") or (key.startswith("model.") and key.endswith(".columns")):
            kinds = {list[str]}
        # Where one label and a list of them both serve, a comma outside brackets is the label's.
        is_one_label = str in kinds and value == _unbracketed(value) and dict not in kinds
        if value.startswith("{") and (key == "what_if" or {dict, list[str]} <= kinds):
            return _quoted(value)  # Hydra takes no accent in a dict's key, so the class reads it
        if list[str] in kinds and not is_one_label:
            lists = re.split(r"(?<=\]),(?=\[)", value) if self.is_sweep else [value]
            return ",".join(f"[{_quoted_items(_unbracketed(items))}]" for items in lists)
        if str in kinds:
            return _quoted_items(value) if self.is_sweep else _quoted(value)
        is_list = list[float] in kinds or key.endswith("times")
        if is_list and not self.is_sweep and re.fullmatch(r"[\d.]+(,[\d.]+)+", value):
            return f"[{value}]"
        try:
            parsed = OverridesParser.create().parse_override(f"key={value}")
        except HydraException:
            return _quoted(value)
        return _quoted(value) if parsed.is_sweep_override() and not self.is_sweep else value


def _require_plain_column(key: str, value: str) -> None:
    """Hydra takes no space or accent in a key, so such a column goes in a dict."""
    for section in _BY_COLUMN:
        column = key.removeprefix(f"{section}.")
        if column != key and not re.fullmatch(r"[\w.-]+", column, re.ASCII):
            raise SurvnetsError(
                f"A key cannot hold the name '{column}'. Write '{section}={{{column}:{value}}}'."
            )


def _kinds(hint: Any, path: Sequence[str]) -> Iterator[Any]:
    """What the key at ``path`` within a type takes: such as str, list[str], list[float] or dict."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Mapping, dict):
        yield from () if path else [dict]
    elif origin is Sequence:
        yield from (list[kind] for kind in _kinds(arguments[0], path))  # type: ignore[valid-type]
    elif origin is not None and origin is not Literal:  # a union, or a type with its annotations
        for argument in arguments:
            if origin is not Annotated or isinstance(argument, type) or argument is arguments[0]:
                yield from _kinds(argument, path)
    elif not path:
        yield hint
    elif Settings in getattr(hint, "__mro__", ()) and path[0] in hint.defaults():
        yield from _kinds(get_type_hints(hint, include_extras=True)[path[0]], path[1:])


def _unbracketed(value: str) -> str:
    return value[1:-1] if value.startswith("[") and value.endswith("]") else value


def _quoted_items(text: str) -> str:
    return ",".join(_quoted(item.strip()) for item in _ITEM.findall(text))


def _quoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return QuotedString(text, Quote.single).with_quotes()
