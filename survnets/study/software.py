"""The versions on which results depend."""

import platform
from importlib.metadata import version

_PACKAGES = ("survnets", "torch", "pytorch-lightning", "numpy", "scipy", "pandas", "numba")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
