"""Tables with thousands of genes: whether the genes help, and what they cost."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.common import Row, run_parts, sized, timed
from benchmarks.data_sets import TCGA_CLINICAL, TCGA_SETS, available
from benchmarks.genes import CLINICAL, features_and_outcome, gene_table
from benchmarks.protocol import cross_validate, method_of, score
from benchmarks.tuned_peers import elastic_net
from survnets.models import Blend, CoxPH, DeepHit, DeepSurv

N_ROWS, N_TEST_ROWS = sized(500, tiny=100), sized(1000, tiny=100)
N_GENES, N_EFFECTS = sized((5000, 20_000), tiny=(200,)), sized((0, 6, 300), tiny=(6,))
CORRELATION = 0.3


def tcga() -> Iterator[Row]:
    """The blend's IBS with the genes, and on the clinical columns alone."""
    for name, data in available(sized(TCGA_SETS, tiny=TCGA_SETS[:1])):
        with_genes = cross_validate(method_of(Blend()), data)["ibs"].mean()
        without = cross_validate(method_of(Blend(columns=TCGA_CLINICAL)), data)["ibs"].mean()
        yield {
            "data": name,
            "with genes": f"{with_genes:.4f}",
            "without": f"{without:.4f}",
            "difference": f"{with_genes / without - 1:+.1%}",
        }


def simulations() -> Iterator[Row]:
    """One sample for each number of genes and of effects, scored on fresh rows."""
    for n_genes, n_effects in product(N_GENES, N_EFFECTS):
        yield simulation(n_genes, n_effects)


def simulation(n_genes: int, n_effects: int) -> Row:
    design = n_genes, n_effects, CORRELATION
    X, y = features_and_outcome(gene_table(N_ROWS, *design, seed=11))
    new, new_y = features_and_outcome(gene_table(N_TEST_ROWS, *design, seed=12))
    grid = np.linspace(*np.percentile(new_y["time"], [5, 90]), 50)
    blend = timed(lambda: Blend().fit(X, y))
    peer = timed(lambda: elastic_net(X, y, new, grid))
    models = {
        "blend": blend.result,
        "clinical blend": Blend(columns=CLINICAL).fit(X, y),
        "clinical cox": CoxPH(columns=CLINICAL).fit(X, y),
        "rsf": blend.result.members_["rsf"],
        "deepsurv": DeepSurv().fit(X, y),
        "deephit": DeepHit().fit(X, y),
    }
    survival = {name: model.unchecked_curves(new).survival(grid) for name, model in models.items()}
    survival["elastic net"] = peer.result
    c, ibs = {}, {}
    for name, curves in survival.items():
        c[name], ibs[name] = score(new_y, grid, curves)
    row = {"genes": f"{n_genes:,}", "that matter": n_effects}
    for name in ("blend", "elastic net", "clinical blend"):
        row[f"IBS, {name}"] = f"{ibs[name]:.4f}"
    for name in ("clinical cox", "rsf", "deepsurv", "deephit"):
        row[f"C, {name}"] = f"{c[name]:.3f}"
    return row | {"CPU s: blend / elastic net": f"{blend.seconds:.0f} / {peer.seconds:.0f}"}


def command() -> Iterator[Row]:
    """The whole default command in one process, with its report and its tracking."""
    arguments = [
        "train",
        "data.path=genes.csv",
        "n_jobs=1",
        *sized([], tiny=["model=coxnet", "cv.folds=2"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        table = gene_table(N_ROWS, N_GENES[-1], 6, CORRELATION, seed=0)
        table.round(3).to_csv(f"{folder}/genes.csv", index=False)
        subprocess.run(
            [sys.executable, "-m", "survnets", *arguments],
            cwd=folder,
            env=os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield {
        "rows x genes": f"{N_ROWS} x {N_GENES[-1]:,}",
        "CPU s": f"{used.ru_utime + used.ru_stime:.0f}",
        "GB": f"{used.ru_maxrss / 1e6:.1f}",
    }


if __name__ == "__main__":
    # The command is first, since a child's peak memory starts from that of its parent.
    run_parts(__doc__, command, tcga, simulations)
