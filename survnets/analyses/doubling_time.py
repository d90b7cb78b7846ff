"""Tumour doubling times, and how much they depend on what is assumed."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from survnets.analyses.base import Analysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.curves import Curves
from survnets.data.follow_up import unit_length
from survnets.data.outcome_columns import OutcomeColumns
from survnets.errors import SurvnetsError, listing, warn
from survnets.io.dates import read_dates, shown_order
from survnets.outcome import make_outcome
from survnets.report.growth_figures import assumptions_figure, best_fits_figure
from survnets.settings import Names
from survnets.stats.growth import DoublingTimes, doubling_times

if TYPE_CHECKING:
    from survnets.distributions.ranking import Ranking

Rankings = dict[tuple[str, str], "Ranking"]

_FEWEST_TO_RANK = 8
_NOTES = [
    "Figures are of the tumours that grew, but median_of_all counts the others as never doubling.",
    "median_ratio compares each tumour's time with its own as a sphere that grows exponentially.",
]


class DoublingTimeAnalysis(Analysis):
    """Doubling times from two scans of each tumour, under four volumes and three kinds of growth.

    Args:
        first_date, first_major, first_minor: The columns of the first scan's date and diameters.
        second_date, second_major, second_minor: Those of the second.
        interval: A column of times between the scans, in place of the dates.
        families: The distributions to rank for each combination. None means the whole catalogue,
            and an empty list none.
        n_bootstrap: Samples for the p-values of the tests of fit.
    """

    first_date: str = "first_date"
    first_major: str = "first_major"
    first_minor: str = "first_minor"
    second_date: str = "second_date"
    second_major: str = "second_major"
    second_minor: str = "second_minor"
    interval: str | None = None
    families: Names | None = None
    n_bootstrap: NonNegativeInt = 0

    needs_independent_rows = False
    shared_tables = ("tumours", "assumptions", "best_distributions", "rankings")
    shared_figures = ("assumptions",)

    def unused_keys(self) -> list[str]:
        """List the keys of an outcome, and the settings that others switch off."""
        outcome = OutcomeColumns.defaults().keys() - {"unit", "date_order"}
        unused = [f"data.{key}" for key in (*outcome, "landmark")]
        if self.interval is not None:
            unused += ["first_date", "second_date"]
        if not self._ranks:
            unused.append("n_bootstrap")
        return unused

    def time_unit(self, sample: Sample) -> str | None:
        """Dates are counted in days, unless ``data.unit`` says otherwise."""
        return sample.source.unit or ("days" if self.interval is None else None)

    def column_names(self) -> list[str | None]:
        """List the columns that the settings name."""
        return [getattr(self, key) for key in self._column_keys()]

    @property
    def _ranks(self) -> bool:
        """Whether any distribution is to be ranked."""
        return self.families is None or len(self.families) > 0

    def _column_keys(self) -> list[str]:
        dates = ["first_date", "second_date"] if self.interval is None else ["interval"]
        return [*dates, "first_major", "first_minor", "second_major", "second_minor"]

    def run(self, sample: Sample) -> Findings:
        """Work out each tumour's times, and summarise them in each group."""
        scans = self._scans(sample)
        return sample.findings(lambda part: self._findings(part, scans))

    def _findings(self, sample: Sample, scans: list[pd.Series]) -> Findings:
        result = doubling_times(*(column.loc[sample.cells.index] for column in scans))
        times, rankings = result.times, self._rankings(result)
        unit = self.time_unit(sample) or f"in the unit of {self.interval}"
        figures = {"assumptions": assumptions_figure(times, unit, sample.heading)}
        if rankings:
            best = {key: _winner(ranking) for key, ranking in rankings.items()}
            figures["best_fits"] = best_fits_figure(times, best, unit, sample.heading)
        medians = result.summary()["median"].items()
        metrics = {f"median_{volume}_{growth}": median for (volume, growth), median in medians}
        tables = _tables(sample, result, rankings)
        notes = _NOTES if self.time_unit(sample) else [f"Times are {unit}.", *_NOTES]
        return Findings(
            tables, figures, notes, metrics, unprinted=("rankings",), private=("doubling_times",)
        )

    def _scans(self, sample: Sample) -> list[pd.Series]:
        """The time between the scans, and the four diameters."""
        keys = self._column_keys()
        if absent := [key for key in keys if getattr(self, key) not in sample.cells]:
            raise SurvnetsError(
                f"The table lacks {listing(getattr(self, key) for key in absent)}. Name its own "
                f"columns with {' '.join(f'analysis.{key}=COLUMN' for key in absent)}. "
                f"It has: {listing(sample.cells.columns, 30)}."
            )
        diameters = [sample.column(getattr(self, key)) for key in keys[-4:]]
        if self.interval is not None:
            return [sample.column(self.interval), *diameters]
        cells = [sample.as_given(name) for name in (self.first_date, self.second_date)]
        order = sample.source.date_order or shown_order(*cells)
        first, second = (read_dates(column, order) for column in cells)
        return [(second - first) / unit_length(sample.source.unit), *diameters]

    def _rankings(self, result: DoublingTimes) -> Rankings:
        if not self._ranks:
            return {}
        from survnets.distributions.ranking import rank  # torch loads only here

        rankings = {}
        for key, column in result.times.items():
            grown = column[np.isfinite(column)]
            if grown.nunique() < _FEWEST_TO_RANK:
                warn(f"Distributions are ranked only for {_FEWEST_TO_RANK} or more distinct times.")
                continue
            y = make_outcome(grown, np.ones(len(grown)))
            rankings[key] = rank(
                y, self.families, n_bootstrap=self.n_bootstrap, random_state=self.random_state
            )
        return rankings


def _tables(sample: Sample, result: DoublingTimes, rankings: Rankings) -> dict[str, pd.DataFrame]:
    times = result.times
    times.columns = ["_".join(key) for key in times.columns]
    if sample.source.id is not None:
        times.insert(0, "id", sample.labels(sample.source.id))
    times.insert(0, "row", times.index + 1)
    tables = {
        "tumours": result.counts().reset_index(),
        "assumptions": result.summary().reset_index(),
        "doubling_times": times,
    }
    if sample.has_repeats:
        tables["tumours"]["patients"] = sample.n_patients
    if rankings:
        best = [
            {"volume": volume, "growth": growth, **_best(ranking)}
            for (volume, growth), ranking in rankings.items()
        ]
        tables["best_distributions"] = pd.DataFrame(best)
        summaries = {key: ranking.summary() for key, ranking in rankings.items()}
        tables["rankings"] = pd.concat(summaries, names=["volume", "growth"]).reset_index()
    return tables


def _winner(ranking: "Ranking") -> tuple[str, Curves]:
    name, fit = next(iter(ranking.fits.items()))
    return name, fit.curves()


def _best(ranking: "Ranking") -> dict[str, str | float]:
    """The winner by each score, and the central 90% of the winner by AIC."""
    table, (_, curves) = ranking.summary(), _winner(ranking)
    winners = {f"by_{score}": table[score].idxmin() for score in ("aic", "ks", "ad", "chi_square")}
    return winners | {"q05": curves.quantile(0.05)[0], "q95": curves.quantile(0.95)[0]}
