import json
import os
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest
import torch
from sksurv import metrics as sksurv

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, metrics, simulate
from survnets.nn import ConcordanceIndex, IntegratedBrierScore
from tests.support import ROOT, hard_input

TIMES = np.linspace(3, 30, 10)
DATA = simulate(101, 5)
Y, SURVIVAL = DATA.y, DATA.curves.survival(TIMES)
RISK = 1 - SURVIVAL[:, 4]
EXPECTED = [
    sksurv.concordance_index_censored(Y["event"], Y["time"], RISK)[0],
    sksurv.integrated_brier_score(Y, Y, SURVIVAL, TIMES),
]


def scores(batches):
    c, ibs = ConcordanceIndex().to("cpu"), IntegratedBrierScore(TIMES).to("cpu")
    for rows in batches:
        outcome = torch.tensor(Y["time"][rows]), torch.tensor(Y["event"][rows])
        c.update(torch.tensor(RISK[rows, None], requires_grad=True), *outcome)
        ibs.update(torch.tensor(SURVIVAL[rows]), *outcome)
    return [c.compute().item(), ibs.compute().item()]


@pytest.mark.parametrize("n_batches", [1, 7, 101])
def test_any_batches_give_scikit_survivals_scores(n_batches):
    assert scores(np.array_split(np.arange(101), n_batches)) == pytest.approx(EXPECTED, rel=1e-12)


def test_c_of_tied_scores_in_half_precision_equals_rs():
    X, y = hard_input("tied_scores")
    risk = torch.tensor(X["risk_two_values"].to_numpy(float), dtype=torch.bfloat16)
    assert ConcordanceIndex()(risk, y["time"], y["event"]) == pytest.approx(0.582461, abs=1e-6)


def test_censoring_may_come_from_the_training_rows():
    train = simulate(400, 5, random_state=1).y
    found = IntegratedBrierScore(TIMES, train)(SURVIVAL, Y["time"], Y["event"])
    assert found == pytest.approx(sksurv.integrated_brier_score(train, Y, SURVIVAL, TIMES))


def test_curves_with_causes_and_entry_score_as_they_do_at_once():
    data = simulate(200, 5, n_causes=2)
    time, cause = data.y["time"], data.y["cause"]
    y = make_outcome(time, cause > 0, entry=time * (np.arange(200) % 2) / 3, cause=cause)
    risk = data.curves.of_cause(2).risk(TIMES)
    c, ibs = ConcordanceIndex(cause=2), IntegratedBrierScore(TIMES, cause=2)
    for rows in np.array_split(np.arange(200), 9):
        c.update(risk[rows], time[rows], cause[rows], y["entry"][rows])
        ibs.update(data.curves[rows], time[rows], cause[rows], y["entry"][rows])
    assert c.compute() == pytest.approx(metrics.harrell_c(y, risk, cause=2))
    expected = metrics.integrated_brier_score(y, data.curves, TIMES, cause=2)
    assert ibs.compute() == pytest.approx(expected)


def test_a_call_scores_its_batch_and_keeps_it_until_reset():
    metric = ConcordanceIndex()
    assert metric([2, 1], [1, 2], [1, 1]) == 1
    assert metric([3], [3], [0]).isnan()
    assert metric.compute() == pytest.approx(1 / 3)
    metric.reset()
    assert metric([1, 2], [1, 2], [1, 1]) == metric.compute() == 0


def test_rows_whose_follow_up_ends_early_score_nan():
    with pytest.warns(SurvnetsWarning, match="choose earlier times"):
        assert IntegratedBrierScore([1, 9])([[0.9, 0.5]], [4], [0]).isnan()


@pytest.mark.parametrize(
    ("survival", "event", "message"),
    [
        ([[0.9, 0.8, 0.7]], [1], r"needs \(rows, 2\)"),
        ([[0.1, 0.5]], [1], "never rise"),
        ([[2.0, -1.0]], [1], "between 0 and 1"),
        ([[np.nan, 0.5]], [1], "between 0 and 1"),
        ([[0.9, 0.5]], [2], "holds 2"),
    ],
)
def test_a_wrong_batch_is_refused(survival, event, message):
    with pytest.raises(SurvnetsError, match=message):
        IntegratedBrierScore([1, 3]).update(survival, [4], event)


def score_as_rank(rank, store):
    """With 70 rows against 31, and then with none on the second rank."""
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=120), world_size=2, rank=rank
    )
    first, second = np.split(np.arange(101), [70])
    uneven = scores([np.array_split(first, 3), [second]][rank])
    one_idle = scores([[first, second], []][rank])
    print(json.dumps([uneven, one_idle]))
    torch.distributed.destroy_process_group()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named lo on Linux")
def test_two_processes_each_get_the_score_of_all_rows(tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.nn.test_torch_metrics", rank, tmp_path / "store"],
            cwd=ROOT,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    printed = [rank.communicate()[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0]
    for text in printed:
        uneven, one_idle = json.loads(text.splitlines()[-1])
        assert uneven == one_idle == pytest.approx(EXPECTED, rel=1e-12)


if __name__ == "__main__":
    score_as_rank(int(sys.argv[1]), sys.argv[2])
