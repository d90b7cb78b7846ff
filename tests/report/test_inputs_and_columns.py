"""What the verdict and the page say of inputs, and of models that are held to some columns."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from survnets import SurvnetsError, compare, read_table, simulate, write_report
from survnets.models import MTLR, Blend, CoxPH, KaplanMeier, LogisticHazard
from survnets.report import describe_verdict
from survnets.report.tables import describe_gaps
from tests.networks import Tiny, write_patients

pytestmark = [
    pytest.mark.filterwarnings("error:The report", "error:.*could not be worked out"),
    pytest.mark.usefixtures("no_figures"),
]


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    return write_patients(tmp_path_factory.mktemp("patients"), 200)[0]


def test_further_columns_gain_if_they_hold_the_signal_and_not_if_they_are_noise():
    data = simulate(800, 5, nonlinear=False)
    X = data.X.assign(noise=np.random.default_rng(0).normal(size=800))
    models = {"clinical": CoxPH(columns=["noise"]), "genes": CoxPH(columns=["x*"]), "cox": CoxPH()}
    result = compare(models, X, data.y)
    verdict = describe_verdict(result)
    assert re.search("a clear gain from adding the columns x0[^:]* to clinical", verdict)
    assert "no detectable gain from adding the column noise to genes" in verdict
    ibs = result.summary()["ibs"]
    assert f"{ibs['cox'] - ibs['clinical']:+.4f}" in verdict
    assert result.cox == "cox"


def test_an_embedded_input_counts_as_one():
    data = simulate(400, 5, nonlinear=False)
    X = data.X.set_axis(["age", *(f"scan[{index}]" for index in range(4))], axis=1)
    alone = describe_verdict(compare({"cox": CoxPH()}, X, data.y))
    assert "gain from the input scan is not known" in alone
    models = {"table": CoxPH(columns=["age"]), "cox": CoxPH()}
    assert describe_verdict(compare(models, X, data.y)).count("from adding the input scan") == 1


def test_a_signal_adds_to_the_table(patients):
    X, y = read_table(patients, features=["age", "ecg"], inputs={"ecg": "array"})
    result = compare({"cox": CoxPH(), "net": LogisticHazard(max_epochs=25)}, X, y, cv=2)
    assert "a clear gain from adding the input ecg to the table" in describe_verdict(result)
    with pytest.raises(SurvnetsError, match="is an input"):
        compare({"cox": CoxPH()}, X, y, by="ecg")


def test_a_page_of_inputs_alone_names_them_and_shows_no_file_text_or_code(patients, tmp_path):
    class Length(torch.nn.Module):
        def forward(self, texts):
            return torch.tensor([[len(text) / 30] for text in texts])

    inputs = {"scan": "image", "slide": "bag", "note": "text"}
    X, y = read_table(patients, features=list(inputs), inputs=inputs)
    network = MTLR(
        backbone={"scan": Tiny(), "note": Length()},
        optimizer=partial(torch.optim.SGD, lr=0.01),
        augment={"scan": lambda image: image},
        trainer={"default_root_dir": str(tmp_path / "secret" / "logs")},
        max_epochs=2,
    )
    models = {"km": KaplanMeier(), "net": network, "blend": Blend({"net": network, "cox": CoxPH()})}
    result = compare(models, X, y, cv=2, explain=True, refit=False)
    page = write_report(result, tmp_path / "report").read_text()
    assert "<dt>Inputs</dt><dd>scan (image of 1 x 12 x 12)" in page
    assert "multi-task logistic regression" in page
    assert "the backbone Tiny for scan, gated attention over its instances for slide" in page
    assert "(a weighted blend of net)" in page
    assert "optimizer=SGD(lr=0.01)" in page
    shared = page + "".join(path.read_text() for path in tmp_path.glob("report/tables/*"))
    assert not re.findall(r"\.png|\.npy|Feels well|spread widely|Conv2d| at 0x|secret", shared)


def test_the_gaps_of_an_embedded_input_go_by_its_name():
    X = pd.DataFrame({"age": [None, None, 60], "note[0]": [None, 1, 2], "note[1]": [None, 3, 4]})
    assert describe_gaps(X) == ["age (2)", "note (1)"]
