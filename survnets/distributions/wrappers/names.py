"""From a name, such as ``cure_weibull+gamma``, to its distribution."""

from survnets.distributions import generalized  # noqa: F401 (its families register on import)
from survnets.distributions.base import Distribution
from survnets.distributions.families import Family
from survnets.errors import SurvnetsError, unknown
from survnets.records import OURS


def named(name: str | Distribution) -> Distribution:
    """The distribution of a name, such as ``weibull``, ``shifted_lognormal`` or ``weibull+gamma``.

    A leading ``cure_`` covers a whole mixture, and ``shifted_`` one component. A distribution that
    is passed in place of a name is returned as it is.
    """
    if isinstance(name, Distribution):
        return name
    name = str(name).strip()
    # The wrappers take names themselves, so they are found as a saved model finds them.
    if name.startswith("cure_"):
        return OURS["cure"](name.removeprefix("cure_"))
    if "+" in name:
        return OURS["mixture"](*name.split("+"))
    if name.startswith("shifted_"):
        return OURS["shifted"](name.removeprefix("shifted_"))
    if name not in Family.by_family_name:
        error = unknown("family", name, Family.by_family_name)
        raise SurvnetsError(f"{error} Or wrap them: shifted_lognormal, gamma+gamma, cure_weibull.")
    return Family.by_family_name[name]()
