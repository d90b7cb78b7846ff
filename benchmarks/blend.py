"""The default blend beside the best peer model of each data set, and on hard simulated data."""

import argparse
import warnings
from time import process_time

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from benchmarks import protocol
from benchmarks.common import print_table
from benchmarks.peers import peer_models
from survnets import metrics, simulate
from survnets.models import Blend, CoxPH, KaplanMeier, Range, Search
from survnets.models.base import Model
from survnets.outcome import Floats

N_SEEDS, N_SAMPLES, N_TEST_ROWS = 3, 5, 2000
HARD_CASES = {
    "100 rows": {"n_rows": 100},
    "5% events in 1,000 rows": {"n_rows": 1000, "censoring": 0.95},
    "2,000 columns on 200 rows": {"n_rows": 200, "n_features": 2000},
}


def cpu_and_scores(model: Model, data: protocol.DataSet) -> tuple[float, Floats]:
    start = process_time()
    scores = protocol.cross_validate(model, data)
    return process_time() - start, scores


def paired_interval(differences: Floats, test_share: float) -> tuple[float, float]:
    """The 95% interval of a mean difference over folds that each test that share of the rows.

    The folds share training rows, for which Nadeau and Bengio's factor widens it.
    """
    n_folds = len(differences)
    if n_folds < 2:
        return -np.inf, np.inf
    error = differences.std(ddof=1) * np.sqrt(1 / n_folds + test_share / (1 - test_share))
    margin = stdtrit(n_folds - 1, 0.975) * error
    return float(differences.mean() - margin), float(differences.mean() + margin)


def with_interval(differences: Floats, form: str) -> str:
    low, high = paired_interval(differences, test_share=1 / len(differences))
    return f"{differences.mean():{form}} ({low:{form}} to {high:{form}})"


def against_peers(with_peer_time: bool) -> pd.DataFrame:
    stored, rows, gains = protocol.peer_scores(), [], []
    warm_up = protocol.load("veteran")
    for model in (Blend(), *peer_models(0).values()):
        model.fit(warm_up.X, warm_up.y)
    for name in protocol.DATA_SETS:
        data = protocol.load(name)
        runs = [cpu_and_scores(Blend(random_state=seed), data) for seed in range(N_SEEDS)]
        seconds, (c, ibs) = (
            np.mean([run[0] for run in runs]),
            np.mean([run[1] for run in runs], 0).T,
        )
        models = peer_models(0.8 * len(data.y))
        peers = stored.loc[name].loc[list(models)]
        best_c, best_ibs = (
            peers.loc[peers["c_mean"].idxmax()],
            peers.loc[peers["ibs_mean"].idxmin()],
        )
        c_gain = c - np.array(best_c["c_folds"].split(), float)
        ibs_gain = (ibs - np.array(best_ibs["ibs_folds"].split(), float)) / best_ibs["ibs_mean"]
        gains.append((c_gain.mean(), ibs_gain.mean()))
        rows.append(
            {
                "data": name,
                "C": f"{c.mean():.4f}",
                "C less the best peer's": f"{with_interval(c_gain, '+.4f')}, {best_c.name}",
                "IBS": f"{ibs.mean():.4f}",
                "IBS against the best": f"{with_interval(ibs_gain, '+.1%')}, {best_ibs.name}",
                "CPU s": f"{seconds:.0f}",
            }
        )
        if with_peer_time:
            total = sum(cpu_and_scores(model, data)[0] for model in models.values())
            rows[-1]["five peers, CPU s"] = f"{total:.0f}"
    c_gain, ibs_gain = np.mean(gains, axis=0)
    means = {"C less the best peer's": f"{c_gain:+.4f}"}
    rows.append({"data": "mean", **means, "IBS against the best": f"{ibs_gain:+.2%}"})
    return pd.DataFrame(rows).fillna("")


def hard_cases() -> pd.DataFrame:
    """Mean IBS on fresh rows. The linear, proportional truth is Cox's own ground."""
    ridge = Search(CoxPH(), {"alpha": Range(0.1, 1e4, log=True, points=11)}, strategy="grid")
    models, rows = {"blend": Blend(), "tuned ridge Cox": ridge, "Kaplan-Meier": KaplanMeier()}, []
    for case, options in HARD_CASES.items():
        for is_linear in (True, False):
            own, scores = options | {"nonlinear": not is_linear, "proportional": is_linear}, []
            for sample in range(N_SAMPLES):
                train = simulate(**own, random_state=100 + sample)
                test = simulate(**own | {"n_rows": N_TEST_ROWS}, random_state=200 + sample)
                times = metrics.TimeGrid.of(test.y).times
                curves = (m.fit(train.X, train.y).predict_curves(test.X) for m in models.values())
                scores.append([metrics.integrated_brier_score(test.y, c, times) for c in curves])
            means = np.mean(scores, axis=0)
            rows.append(
                {"case": case, "truth": "linear" if is_linear else "non-linear"}
                | {name: f"{mean:.4f}" for name, mean in zip(models, means, strict=True)}
                | {"blend against the better": f"{means[0] / means[1:].min() - 1:+.1%}"}
            )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("peers", "hard"))
    parser.add_argument("--no-peer-time", action="store_true", help="do not run the peers again")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        if options.only != "hard" and protocol.has_data():
            print_table(against_peers(not options.no_peer_time))
        if options.only != "peers":
            print_table(hard_cases())


if __name__ == "__main__":
    main()
