"""The standard output, whatever its encoding."""

import io
import sys


def escape_unprintable() -> None:
    """Print a character that the encoding lacks as an escape, as Python does on standard error.

    Windows pipes in Windows-1252, and a column may be named in Greek.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
