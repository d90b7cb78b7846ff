"""What the commands say where censoring depends on the features, or a baseline has gaps."""

from pathlib import Path

import pandas as pd
import pytest

from tests.support import FIXTURES

FILES = FIXTURES / "real-files"
QUICK = ["model=cox", "n_jobs=1", "tracking=none", "output=run"]


@pytest.mark.slow
def test_the_table_of_eras_is_scored_with_a_model_of_censoring(survnets):
    table = pd.read_csv(FILES / "era.csv")
    table[:2000].to_csv("first.csv", index=False)
    table[2000:].to_csv("second.csv", index=False)
    trained = survnets("train", "data.path=first.csv", "data.unit=years", *QUICK)
    validated = survnets(
        "evaluate", "run=run", "data.path=second.csv", "tracking=none", "output=new"
    )
    for printed, folder in ((trained, Path("run")), (validated, Path("new"))):
        assert "Censoring depends on year" in printed
        assert " years." in next(line for line in printed.splitlines() if "Scored at" in line)
        assert "A Cox model of censoring" in (folder / "report.html").read_text()
        assert "Time (years)" in (folder / "figures/over_time.svg").read_text()


@pytest.mark.slow
def test_a_baseline_with_gaps_is_compared_on_its_rows(survnets):
    path = FILES / "baseline_with_gaps.csv"
    printed = survnets("train", f"data.path={path}", "baseline=score", *QUICK)
    for text in (printed, Path("run/report.html").read_text()):
        assert f"only on the {pd.read_csv(path)['score'].count()} of 1,500 rows" in text
        assert "beats the existing score" not in text
