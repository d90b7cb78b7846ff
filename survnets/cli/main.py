"""``survnets COMMAND key=value ...``. Nothing heavy is imported before help is answered."""

import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from types import FrameType

from survnets.cli.help import COMMANDS, command_help, general_help
from survnets.cli.streams import escape_unprintable
from survnets.errors import SurvnetsError, unknown

_HELP = {"-h", "--help"}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake ends it with a message, and no traceback."""
    escape_unprintable()
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        _dispatch(*(sys.argv[1:] if arguments is None else arguments))
    except SurvnetsError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _dispatch(command: str = "--help", *arguments: str) -> None:
    if command in _HELP:
        print(general_help())
    elif command == "--version":
        print(f"survnets {version('survnets')}")
    elif command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    elif _HELP & set(arguments):
        print(command_help(command))
    else:
        if sys.stdout.isatty():  # imports take seconds; the first line of output covers this
            print("Starting ...", end="\r", flush=True)
        from survnets.cli.launch import launch

        launch(command, arguments)


def _terminate(number: int, frame: FrameType | None) -> None:
    sys.exit(128 + number)
