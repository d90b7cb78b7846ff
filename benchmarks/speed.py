"""survnets beside its peers, on one thread each; then how it scales, and what tracking costs."""

import argparse
import os
from functools import partial

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table

PARTS = (
    "sweeps",
    "ranking",
    "forests",
    "cox",
    "concordance",
    "distributions",
    "scaling",
    "tracking",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--gpu", action="store_true", help="train both sides' networks on CUDA")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for R and other children

    # Imported here, so that the scaling processes do not load the peers.
    import torch

    from benchmarks import classical, distributions, forest, networks, scaling, tracking

    torch.set_num_threads(1)

    ratios = {
        "sweeps": partial(networks.sweeps, "cuda" if options.gpu else "cpu"),
        "ranking": networks.ranking,
        "forests": forest.forests,
        "cox": classical.cox,
        "concordance": classical.concordance,
        "distributions": distributions.fits,
    }
    with threadpool_limits(1):
        rows = [row for name, part in ratios.items() if name in options.only for row in part()]
    if rows:
        print_table(pd.DataFrame(rows))
    if "scaling" in options.only:
        print_table(scaling.scaling())
    if "tracking" in options.only:
        print_table(tracking.logging_share())


if __name__ == "__main__":
    main()
