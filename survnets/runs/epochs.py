"""Following the epochs of long fits, which run in other processes."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from survnets.study.units import Unit
from survnets.workspace import EPOCHS_FILE

_SECONDS_BETWEEN_LOOKS = 2.0


@contextmanager
def following_epochs(
    units: Sequence[Unit], hear: Callable[[Unit, list[dict[str, Any]]], None]
) -> Iterator[Callable[[], None]]:
    """Within the block, call ``hear`` with each unit's new epochs, from a thread.

    The block gets a function that does so at once.
    """
    n_heard = dict.fromkeys((unit.key for unit in units), 0)
    is_over, one_at_a_time = threading.Event(), threading.Lock()

    def look() -> None:
        for unit in units:
            if unit.folder is None:
                continue
            with one_at_a_time, suppress(FileNotFoundError):
                *lines, _unfinished = (unit.folder / EPOCHS_FILE).read_text("utf-8").split("\n")
                new, n_heard[unit.key] = lines[n_heard[unit.key] :], len(lines)
                if new:
                    hear(unit, [json.loads(line) for line in new])

    def keep_looking() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            look()

    thread = threading.Thread(target=keep_looking, daemon=True)
    thread.start()
    try:
        yield look
    finally:
        is_over.set()
    thread.join()  # not on an interrupt, since the thread may be waiting for a server
