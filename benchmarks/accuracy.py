"""Single models at their defaults: each beside its namesake, and the parametric ones."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from benchmarks.common import Row, run_parts, sized
from benchmarks.data_sets import DEEPSURV_SETS, EIGHT_SETS, available
from benchmarks.peers import peer_scores
from benchmarks.protocol import DataSet, c_and_ibs, cross_validate, method_of
from survnets.models.base import shipped_model

NAMESAKES = ("cox", "rsf", "deepsurv", "deephit")
PARAMETRIC = (
    *("cox", "parametric", "parametric_net", "weibull_mixture_net", "gamma_gamma_net"),
    *("loglogistic_gamma_net", "lognormal3_net", "cure_net"),
)


def our_scores(model_name: str, data: DataSet) -> pd.DataFrame:
    model = shipped_model(model_name).with_shared(sized({}, tiny={"max_epochs": 2}))
    return cross_validate(method_of(model), data)


def namesakes() -> Iterator[Row]:
    """Each model beside that of scikit-survival or pycox, on the eight sets."""
    of_all_sets = defaultdict(list)
    for set_name, data in available(EIGHT_SETS):
        scores = {}
        for name in NAMESAKES:
            scores[name] = our_scores(name, data)
            scores[f"peer {name}"] = peer_scores(name, data)
        for name, by_fold in scores.items():
            of_all_sets[name].append(by_fold)
        yield {"C / IBS": set_name} | {name: c_and_ibs(scores[name]) for name in scores}
    means = {name: c_and_ibs(pd.concat(by_set)) for name, by_set in of_all_sets.items()}
    yield {"C / IBS": "mean"} | means


def parametric() -> Iterator[Row]:
    """The parametric models beside Cox, on the three sets of the DeepSurv paper."""
    if sets := dict(available(sized(DEEPSURV_SETS, tiny=DEEPSURV_SETS[:1]))):
        for model_name in PARAMETRIC:
            scores = {name: c_and_ibs(our_scores(model_name, data)) for name, data in sets.items()}
            yield {"C / IBS": model_name} | scores


if __name__ == "__main__":
    run_parts(__doc__, namesakes, parametric)
