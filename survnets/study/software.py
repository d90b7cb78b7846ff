"""The versions on which results depend."""

import platform
from importlib.metadata import version

_PACKAGES = ("survnets", "torch", "pytorch-lightning", "numpy", "scipy", "pandas", "numba")


def versions() -> dict[str, str]:
    """Those of Python and the libraries, by name."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
