"""A line for each finished unit of work, with an estimate of the time left."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite
from statistics import mean
from time import perf_counter
from typing import Any

from rich.text import Text

from survnets.cli import terminal
from survnets.study.stability import BOOTSTRAP
from survnets.study.units import ALL_ROWS, Unit, UnitResult


def with_progress(results: Iterable[UnitResult], units: Sequence[Unit]) -> Iterator[UnitResult]:
    """Pass on the results, and print each one's line once the caller has stored it."""
    waiting, seconds = [unit.key for unit in units], defaultdict(list)
    console, start = terminal.console(), perf_counter()
    with console.status(Text(f"Starting {len(units)} fits")) as status:
        for count, result in enumerate(results, start=1):
            waiting.remove(result.key)
            seconds[result.name].append(result.seconds)
            left = time_left([name for name, _ in waiting], seconds, perf_counter() - start)
            fold = _fold_name(result.fold)
            outcome = "failed" if result.error else f"{result.seconds:.1f} s"
            width = max(len(unit.name) for unit in units)
            line = f"{count:>4}/{len(units)}  {result.name:{width}}  {fold:9} {outcome:>8}"
            yield result
            console.print(line + (f"   about {_duration(left)} left" if left else ""), style="dim")
            status.update(Text(f"{len(waiting)} fits to go"))


def print_epoch(unit: Unit, latest: Mapping[str, Any]) -> None:
    """A line on a fit that is still running."""
    titles = {"train_loss": "loss", "val_loss": "held out", "val_c": "C"}
    scores = [
        f"{title} {latest[key]:.3f}" for key, title in titles.items() if isfinite(latest[key])
    ]
    name, fold = unit.key
    line = f"{'':9}{name}  {_fold_name(fold)}, epoch {latest['epoch']}: {', '.join(scores)}"
    terminal.console().print(line, style="dim")


def _fold_name(fold: str) -> str:
    if fold.startswith(BOOTSTRAP):
        return fold
    return "all rows" if fold == ALL_ROWS else f"fold {fold}"


def time_left(
    waiting: Sequence[str], seconds: dict[str, list[float]], elapsed: float
) -> float | None:
    """Each waiting fit takes its model's usual time, at the rate of work so far."""
    if not waiting or any(name not in seconds for name in waiting):
        return None
    # A model's first fit also pays for imports and compilation.
    usual = {name: mean(durations[1:] or durations) for name, durations in seconds.items()}
    return sum(usual[name] for name in waiting) * elapsed / sum(map(sum, seconds.values()))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
