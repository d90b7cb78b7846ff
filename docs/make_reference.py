"""Write ``reference.md`` from the docstrings of the public names. ``make docs`` runs this."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("reference.md")
PACKAGES = (
    "",
    "models",
    "data",
    "curves",
    "metrics",
    "study",
    "report",
    "nn",
    "stats",
    "distributions",
)
_LISTS = ("Args:", "Keyword Args:", "Attributes:", "Raises:", "Returns:")
_OPENING = """# API reference

`make docs` writes this page from the docstrings. A class also takes the settings, and has the
methods, of the class that it extends."""


def public_names() -> dict[str, dict[str, Any]]:
    """Each package's functions and classes by name. One that two packages offer is in the first."""
    packages: dict[str, dict[str, Any]] = {}
    seen = []
    for name in PACKAGES:
        package = import_module(f"survnets.{name}".rstrip("."))
        offered = {key: getattr(package, key) for key in sorted(package.__all__, key=str.lower)}
        packages[package.__name__] = {
            key: item for key, item in offered.items() if callable(item) and item not in seen
        }
        seen += packages[package.__name__].values()
    return packages


def docstring(item: Any) -> str:
    """Its own, and neither an inherited one nor the signature that a dataclass gives itself."""
    text = vars(item).get("__doc__") if inspect.isclass(item) else item.__doc__
    is_missing = not text or text.startswith(f"{getattr(item, '__name__', '')}(")
    return "" if is_missing else inspect.cleandoc(text)


def as_markdown(text: str) -> str:
    """From the Google style, in which a title ends in a colon and its part is indented."""
    paragraphs = []
    for paragraph in re.split(r"\n\n(?=\S)", text):
        title, _, body = paragraph.partition("\n")
        body = inspect.cleandoc("\n" + body)
        if title in ("Example:", "Examples:"):
            paragraphs.append(f"```pycon\n{body}\n```")
        elif title in _LISTS:
            items = [" ".join(item.split()) for item in re.split(r"\n(?=\S)", body)]
            if title == "Returns:":
                paragraphs.append(f"{title} {' '.join(items)}".replace("``", "`"))
                continue
            lines = [re.sub(r"^([\w*, ]+):", r"`\1`:", item.replace("``", "`")) for item in items]
            paragraphs.append("\n".join([title, "", *(f"- {line}" for line in lines)]))
        else:
            paragraphs.append(paragraph.replace("``", "`"))
    return "\n\n".join(paragraphs)


def signature(name: str, item: Any) -> str:
    """Without annotations, and without the addresses in the defaults that are functions."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"<function (\S+) at \w+>", r"\1", str(inspect.Signature(parameters)))
    return name + text.replace("<factory>", "...")


def members(cls: type, documented: list[Any]) -> Iterator[str]:
    """The methods and properties with a docstring, from the class and its undocumented bases."""
    names: set[str] = set()
    for base in cls.__mro__:
        if base is not cls and base in documented:
            break
        if base.__module__.startswith("survnets"):
            names |= {name for name in vars(base) if not name.startswith("_")}
    for name in sorted(names):
        member = getattr(cls, name)
        is_property = isinstance(member, property | cached_property)
        if (is_property or inspect.isroutine(member)) and docstring(member):
            title = name if is_property else signature(name, member)
            yield f"**`{title}`**\n\n{as_markdown(docstring(member))}"


def entry(name: str, item: Any, documented: list[Any]) -> Iterator[str]:
    yield f"### {name}"
    is_class = inspect.isclass(item)
    if not (is_class and issubclass(item, Exception)):
        yield f"`{signature(name, item)}`"
    if is_class and (base := next((b for b in item.__mro__[1:] if b in documented), None)):
        yield f"Extends [{base.__name__}](#{base.__name__.lower()})."
    yield as_markdown(docstring(item))
    if is_class:
        yield from members(item, documented)


def reference() -> str:
    packages = public_names()
    documented = [item for names in packages.values() for item in names.values()]
    contents = "\n".join(f"- [{name}](#{name.replace('.', '')})" for name in packages)
    parts = [_OPENING, contents]
    for package, names in packages.items():
        parts.append(f"## {package}")
        for name, item in names.items():
            parts += entry(name, item, documented)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
