"""The default blend beside its peers, tuned ones among them, on real and on hard simulated data."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Row, run_parts, sized
from benchmarks.data_sets import EIGHT_SETS, TUNING_SETS, available
from benchmarks.peers import TUNED, UNTUNED, peer_scores
from benchmarks.protocol import c_and_ibs, change_with_interval, cross_validate, method_of
from survnets import metrics, simulate
from survnets.models import Blend, CoxPH, KaplanMeier, Range, Search

N_SAMPLES, N_TEST_ROWS = sized(5, tiny=1), sized(2000, tiny=400)
HARD_CASES = sized(
    {
        "100 rows": {"n_rows": 100},
        "5% events in 1,000 rows": {"n_rows": 1000, "censoring": 0.95},
        "2,000 columns on 200 rows": {"n_rows": 200, "n_features": 2000},
    },
    tiny={"100 rows": {"n_rows": 100}},
)


def eight_sets() -> Iterator[Row]:
    """The best of all seven peers is picked for each set and metric after the fact."""
    ibs_changes, c_changes = [], []
    for set_name, data in available(EIGHT_SETS):
        ours = cross_validate(method_of(Blend()), data)
        peers = {name: peer_scores(name, data) for name in (*TUNED, *UNTUNED)}
        means = pd.DataFrame({name: scores.mean() for name, scores in peers.items()}).T
        best_ibs, best_c = means["ibs"].idxmin(), means["c"].idxmax()
        ibs_changes.append(ours["ibs"].mean() / means["ibs"][best_ibs] - 1)
        c_changes.append(ours["c"].mean() - means["c"][best_c])
        change = change_with_interval(ours["ibs"], peers[best_ibs]["ibs"])
        yield {
            "C / IBS": set_name,
            "blend": c_and_ibs(ours),
            **{name: c_and_ibs(peers[name]) for name in TUNED},
            "IBS against the best of seven": f"{change}, {best_ibs}",
            "C less the best": f"{c_changes[-1]:+.4f}, {best_c}",
        }
    yield {
        "C / IBS": "mean",
        "IBS against the best of seven": f"{np.mean(ibs_changes):+.2%}",
        "C less the best": f"{np.mean(c_changes):+.4f}",
    }


def tuning_sets() -> Iterator[Row]:
    """The IBS beside that of the better tuned peer."""
    changes = []
    for set_name, data in available(TUNING_SETS):
        ours = cross_validate(method_of(Blend()), data)["ibs"].mean()
        peers = pd.Series({name: peer_scores(name, data)["ibs"].mean() for name in TUNED})
        changes.append(ours / peers.min() - 1)
        yield {
            "data": set_name,
            "blend": f"{ours:.4f}",
            "better peer": f"{peers.min():.4f}, {peers.idxmin()}",
            "difference": f"{changes[-1]:+.1%}",
        }
    yield {
        "data": "mean",
        "blend": f"lower on {np.less(changes, 0).sum()} of {len(changes)}",
        "difference": f"{np.mean(changes):+.2%}",
    }


def hard_cases() -> Iterator[Row]:
    """The mean IBS on fresh rows. The linear, proportional truth is Cox's own ground."""
    for case, is_linear in product(HARD_CASES, (True, False)):
        design = HARD_CASES[case] | {"nonlinear": not is_linear, "proportional": is_linear}
        means = pd.DataFrame(ibs_of_a_sample(design, sample) for sample in range(N_SAMPLES)).mean()
        yield {
            "case": case,
            "truth": "linear" if is_linear else "non-linear",
            **means.map("{:.4f}".format),
            "blend against the better": f"{means['blend'] / means.drop('blend').min() - 1:+.1%}",
        }


def ibs_of_a_sample(design: dict[str, Any], sample: int) -> dict[str, float]:
    train = simulate(**design, random_state=100 + sample)
    test = simulate(**design | {"n_rows": N_TEST_ROWS}, random_state=200 + sample)
    ridge = Search(CoxPH(), {"alpha": Range(0.1, 1e4, log=True, points=11)}, strategy="grid")
    models = {"blend": Blend(), "tuned ridge Cox": ridge, "Kaplan-Meier": KaplanMeier()}
    times, scores = metrics.TimeGrid.of(test.y).times, {}
    for name, model in models.items():
        curves = model.fit(train.X, train.y).predict_curves(test.X)
        scores[name] = metrics.integrated_brier_score(test.y, curves, times)
    return scores


if __name__ == "__main__":
    run_parts(__doc__, eight_sets, tuning_sets, hard_cases)
