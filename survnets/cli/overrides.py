"""From what the user typed to what Hydra parses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode

from survnets.errors import SurvnetsError, unknown
from survnets.models.names import configs_by_name, name_and_config
from survnets.settings import Settings
from survnets.shipped import CONFIGS, choices

_OTHER_KEYS = {
    "data": " A file of your own is data.path=FILE.",
    "cv": " The number of folds is cv.folds=N.",
}
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+)\s*(?:,|$)""")
_OPTION = re.compile(r"[^\s,\[\]]+")
_PART_OF_A_KEY = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)


def model_names(value: str) -> list[str]:
    """The names that a value of ``model=`` gives, in all the jobs of a sweep."""
    return [name_and_config(option)[0] for option in _OPTION.findall(value)]


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


@dataclass(frozen=True)
class Translator:
    """Checks a command's keys, and quotes their values by the kinds that ``settings`` declares.

    Paths, column names and labels so stay text, whatever they look like.
    """

    command: str
    settings: type[Settings]
    loader: ConfigLoader
    is_sweep: bool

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
        defaults = yaml.safe_load((CONFIGS / f"{self.command}.yaml").read_text())["defaults"]
        groups = [name for entry in defaults if isinstance(entry, dict) for name in entry]
        known = [*groups, *self.settings.defaults()]
        if key == "model" and "models" in known:  # here no group, which Hydra would take it for
            key = "models"
        if (section := key.partition(".")[0]) not in known:
            raise unknown("key", section, ["model" if name == "models" else name for name in known])
        if key == "model" and key in groups:
            self._offer_named_models(value)
        if key in groups:
            self._require_options(key, value)
            return f"{key}={value}"
        return f"++{key}={value if value == 'null' else self._quoted_as_due(key, value)}"

    def verbatim(self, key: str, text: str) -> str:
        """An override whose value is one text, also in a sweep."""
        return f"++{key}={_quoted(text)}"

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
            composed = self.loader.load_configuration(f"model/{config}", [], RunMode.RUN)
            if config not in composed.model:
                raise SurvnetsError(f"The config {config} has no section '{config}' to rename.")
            ConfigStore.instance().store(option, {name: composed.model[config]}, group="model")

    def _require_options(self, group: str, value: str) -> None:
        for_other_commands = set(choices(group, None)) - set(choices(group, self.command))
        options = sorted(set(self.loader.get_group_options(group)) - for_other_commands)
        plain = [option for option in options if ":" not in option]
        for option in _OPTION.findall(value):
            if option not in options and "(" not in value:  # a sweep may call glob()
                raise SurvnetsError(f"{unknown(group, option, plain)}{_OTHER_KEYS.get(group, '')}")

    def _quoted_as_due(self, key: str, value: str) -> str:
        kinds = set(_kinds(self.settings, key.split(".")))
        if key.startswith("model.") and key.endswith(".columns"):
            kinds = {list[str]}
        # Where one label and a list of them both serve, a comma outside brackets is the label's.
        is_one_label = str in kinds and value == _unbracketed(value) and dict not in kinds
        if dict in kinds and list[str] in kinds and value.startswith("{"):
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
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()
