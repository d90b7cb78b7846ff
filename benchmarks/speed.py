"""survnets beside its peers, in CPU seconds on one thread each."""

import argparse
from functools import partial

from benchmarks.classical import concordance, cox
from benchmarks.common import print_parts
from benchmarks.distributions import distributions
from benchmarks.forest import forests
from benchmarks.networks import ranking, sweeps

PARTS = {
    part.__name__: part for part in (sweeps, ranking, forests, cox, concordance, distributions)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--gpu", action="store_true", help="train the sweeps' networks on CUDA")
    options = parser.parse_args()
    parts = PARTS | {"sweeps": partial(sweeps, "cuda" if options.gpu else "cpu")}
    print_parts(parts[name] for name in options.only)


if __name__ == "__main__":
    main()
