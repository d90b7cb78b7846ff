"""How well a fit finds parameters that are known."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, PositiveInt

from survnets.analyses.base import Analysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.data.source import Source
from survnets.distributions.recovery import recover
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError
from survnets.report.distribution_figures import recovery_figure

_EXAMPLES = {
    "gamma+gamma": {"shape_1": 40, "scale_1": 0.05, "shape_2": 6, "scale_2": 1, "weight_1": 0.5}
}


class RecoveryAnalysis(Analysis):
    """Fits to samples that are drawn from known parameters. It reads no table.

    Args:
        family: The distribution to draw from and to fit.
        truth: Each of its parameters; gamma+gamma has an example by default.
        n_samples, n_rows: How many samples, and of what size.
        censoring: The share of those who would fail that exponential times censor.
        n_starts: For a mixture, the number of starting values. They know nothing of the truth.
    """

    family: str = "gamma+gamma"
    truth: Mapping[str, float] | None = None
    n_samples: Annotated[int, Field(ge=2)] = 300
    n_rows: Annotated[int, Field(ge=2)] = 100
    censoring: Annotated[float, Field(ge=0, lt=1)] = 0.0
    n_starts: PositiveInt = 8

    reads_data = False
    shared_tables = ("recovery", "recovery_without_swaps", "estimates")
    shared_figures = ("estimates",)

    def unused_keys(self) -> list[str]:
        """List the keys of a table, and the starts of a family that is no mixture."""
        unused = ["by", "where", "data", *(f"data.{key}" for key in Source.defaults())]
        return unused if named(self.family).positions("weight") else [*unused, "n_starts"]

    def run(self, sample: Sample) -> Findings:
        """Draw the samples, fit each, and compare the estimates with the truth."""
        family = named(self.family)
        result = recover(
            family,
            self.truth or _EXAMPLES.get(family.name, {}),
            n_samples=self.n_samples,
            n_rows=self.n_rows,
            censoring=self.censoring,
            n_starts=self.n_starts if family.positions("weight") else None,
            random_state=self.random_state,
        )
        n_fitted = len(result.estimates.dropna())
        if not n_fitted:
            raise SurvnetsError(f"No sample has a regular maximum of {family.name}. Raise n_rows.")
        title = f"{family.name}: {self.n_samples} samples of {self.n_rows}"
        notes = [f"{title}, {result.share_censored:.0%} censored."]
        if n_fitted < self.n_samples:
            notes.append(
                f"{self.n_samples - n_fitted} samples have no regular maximum, and are left out."
            )
        summary = result.summary()
        tables = {"recovery": summary.reset_index()}
        if result.is_swapped.any():
            tables["recovery_without_swaps"] = result.summary(with_swapped=False).reset_index()
            notes.append(
                f"In {result.is_swapped.sum()} samples the likelihood is highest with the "
                "components in another order, each fitting another's rows."
            )
        return Findings(
            tables | {"estimates": result.estimates},
            {"estimates": recovery_figure(result.estimates, result.truth.to_dict(), title)},
            notes,
            {f"rmse_{name}": value for name, value in summary["rmse"].items()},
            unprinted=("estimates",),
        )
