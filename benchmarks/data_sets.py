"""Every real data set of the benchmarks. docs/benchmarks.md gives their sources."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from SurvSet.data import SurvLoader

from benchmarks.common import TINY, print_skipped, sized
from benchmarks.genes import features_and_outcome, gene_table
from benchmarks.protocol import N_FOLDS, DataSet, stratified_folds
from survnets import read_table

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures" / "data"
FOLDER_VARIABLE = "BENCHMARK_DATA"

DEEPSURV_SETS = ("metabric", "support", "rotterdam_gbsg")
TCGA_SETS = ("tcga_blca", "tcga_stad")
TCGA_CLINICAL = ["age", "sex", "stage", "grade"]
SURVSET_SETS = (
    *("Aids2", "Dialysis", "Framingham", "Melanoma", "UnempDur", "burn", "dataDIVAT1"),
    *("dataDIVAT2", "dataDIVAT3", "divorce", "grace", "hepatoCellular", "nki70", "ova"),
    *("pharmacoSmoking", "prostate", "rdata", "rhc", "stagec", "uis", "wpbc", "zinc", "DBCD"),
    "vdv",
)

# Defaults were chosen on the tuning sets, and never on the eight.
EIGHT_SETS = sized(
    (*DEEPSURV_SETS, "gbsg2", "veteran", "whas500", "flchain", "pbc"), tiny=("metabric", "pbc")
)
TUNING_SETS = sized((*SURVSET_SETS, *TCGA_SETS), tiny=("Melanoma", "stagec"))

COMPETING_SETS = {
    "mgus2": {"features": ["age", "sex", "hemoglobin", "creatinine", "m_spike"]},
    "pbc": {"drop": ["fold"]},
}


def available(names: Iterable[str]) -> Iterator[tuple[str, DataSet]]:
    """Load the sets of one kind of event, and say why any is left out."""
    for name in names:
        if name in SURVSET_SETS:
            table = _from_survset(name)
        elif name in (*DEEPSURV_SETS, *TCGA_SETS):
            table = _from_the_users_folder(name)
        else:
            table = pd.read_csv(FIXTURES / f"{name}.csv")
        if table is not None:
            yield name, _data_set(name, table)


def with_causes(name: str) -> DataSet:
    """Load one of the ``COMPETING_SETS``."""
    path = FIXTURES / f"{name}.csv"
    X, y = read_table(path, event="status", causes=[1, 2], **COMPETING_SETS[name])
    return DataSet(X, y, stratified_folds(y["cause"]))


def pbcseq_visits() -> pd.DataFrame:
    """Load a row for each visit, whose ``fold`` is that of its patient."""
    visits = pd.read_csv(FIXTURES / "pbcseq.csv")
    status = visits.groupby("id")["status"].first()
    return visits.assign(fold=visits["id"].map(pd.Series(stratified_folds(status), status.index)))


def _data_set(name: str, table: pd.DataFrame) -> DataSet:
    if name == "pbc":  # death is the event, and a transplant censors
        status = table.pop("status")
        table["event"] = status == 2
    else:
        status = table["event"]
    folds = table["fold"].to_numpy() if name in TCGA_SETS else stratified_folds(status)
    # whas500's length of stay is not known at admission.
    table = table.drop(columns=["fold", "length_of_stay"], errors="ignore")
    return DataSet(*features_and_outcome(table), folds)


def _from_survset(name: str) -> pd.DataFrame:
    table = SurvLoader().load_dataset(ds_name=name)["df"].drop(columns="pid")
    factors = [column for column in table if column.startswith("fac_")]
    table[factors] = table[factors].astype(object).map(str, na_action="ignore").astype("category")
    return table


def _from_the_users_folder(name: str) -> pd.DataFrame | None:
    if TINY:
        return _stand_in(n_genes=200 if name in TCGA_SETS else 0)
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder is None or not Path(folder, f"{name}.csv").is_file():
        print_skipped(
            f"{name} may not be redistributed. Make {name}.csv as docs/benchmarks.md says, and "
            f"set {FOLDER_VARIABLE} to its folder."
        )
        return None
    return pd.read_csv(Path(folder, f"{name}.csv"))


def _stand_in(n_genes: int, n_rows: int = 150) -> pd.DataFrame:
    """A simulated table with the columns that a user's file must have."""
    table = gene_table(n_rows, n_genes, n_effects=0, correlation=0.3, seed=0)
    return table.rename(columns={"marker": "grade"}).assign(fold=np.arange(n_rows) % N_FOLDS)
