"""What must be as it was for a stopped run to go on, and how its user hears of that."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from survnets.config import flatten
from survnets.errors import SurvnetsError, listing, warn
from survnets.runs.folder import RunFolder
from survnets.runs.output import CONFIG_FILE, LOGISTICS, read_config
from survnets.settings import as_list
from survnets.study.software import versions
from survnets.targets import untrusted_modules

_DATA = "the data"  # among the settings that a refusal names


def decisive_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that bear on the results, by their dotted keys."""
    return flatten({key: value for key, value in config.items() if key not in LOGISTICS})


def resumable_config(run: RunFolder) -> dict[str, Any]:
    """The config of a run that has work left, if it and the libraries are as the run began."""
    if not run.has_work_left:
        raise SurvnetsError(f"The run in {run.folder} is finished; there is nothing to resume.")
    if not run.is_finished or run.owes_refits:  # a failed report may need just that upgrade
        _require_same(run, run.versions, versions(), "these have changed")
    config = read_config(run.folder)
    _require_same(run, run.settings, decisive_settings(config), f"its {CONFIG_FILE} was edited")
    return config


def with_trusted_code(config: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config with the user's ``keys``, if those allow all the code that it names."""
    imports = list(as_list(keys.get("imports") or ()))
    if modules := untrusted_modules(config, imports):
        raise SurvnetsError(
            f"The run's {CONFIG_FILE} names code of your own, and resuming runs none unasked. If "
            f"you trust it, add 'imports=[{','.join([*imports, *modules])}]'."
        )
    return {**config, **keys, "imports": imports}


def require_same_plan(run: RunFolder, config: Mapping[str, Any], data_hash: str) -> None:
    """Refuse settings or data other than those from which the stored fits came."""
    before = run.settings | {_DATA: run.data_hash}
    now = decisive_settings(config) | {_DATA: data_hash}
    _require_same(run, before, now, "these have changed")


def _require_same(run: RunFolder, before: dict[str, Any], now: dict[str, Any], why: str) -> None:
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        named = (key if key == _DATA else f"{key} (was {before.get(key)})" for key in changed)
        raise SurvnetsError(
            f"Cannot resume {run.folder}, since {why}: {listing(named)}. Put them back, or start a "
            "new run."
        )


@contextmanager
def resume_hint(run: RunFolder) -> Iterator[None]:
    """Whatever stops the block, say how to go on."""
    hint = f"The run has stopped. Finished fits are kept; go on with: {run.resume_command}"
    try:
        yield
    except SurvnetsError as error:
        raise SurvnetsError(f"{error}\n{hint}") from None
    except BaseException:
        warn(hint)
        raise
