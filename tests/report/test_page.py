import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmarks.report import COMPETING
from survnets import SurvnetsError, SurvnetsWarning, compare, simulate, study, write_report
from survnets.data import Holdout
from survnets.models import CoxPH, FineGray, KaplanMeier, Search
from survnets.report import describe_verdict
from survnets.report.page import Subject
from survnets.report.sections.methods import _prose
from survnets.report.style import GREY
from tests.support import mixed_table

pytestmark = pytest.mark.filterwarnings("error:The report", "error:.*could not be worked out")
AWKWARD = r"=<b>$\x$ & y"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    X, y = mixed_table(200)
    X = X.rename(columns={"x0": AWKWARD}).replace({"west": "<script>alert(1)</script>"})
    X.loc[:2, "site"], X.loc[5, "x1"] = "Tinytown", 98765.4321
    centres = np.where(np.arange(200) < 3, "Tinyclinic", np.where(np.arange(200) % 2, "A", "B"))
    models = {"km": KaplanMeier(), "cox": CoxPH(), "ridge": Search(CoxPH(), n_trials=2)}
    with pytest.warns(SurvnetsWarning) as caught:
        result = compare(models, X, y, cv=centres, times=12, by="site", baseline="x2", explain=True)
    assert any("Tinytown" in str(warning.message) for warning in caught)
    return result, write_report(result, tmp_path_factory.mktemp("report"))


def test_the_page_has_every_section_and_its_files(written):
    result, path = written
    page = path.read_text()
    assert len(re.findall("<section id=", page)) == 10
    assert describe_verdict(result) in page
    names = {"differences", "scores", "over_time", "calibration", "decision_curves", "risk_groups"}
    names |= {"importance", "partial_dependence", "curves", "search_1"}
    for suffix in ("svg", "png"):
        assert {file.stem for file in path.parent.glob(f"figures/*.{suffix}")} == names
    assert {file.name for file in path.parent.glob("tables/*")} == set(
        re.findall(r"tables/(\w+\.csv)", page)
    )
    found = pd.read_csv(path.parent / "tables/centres.csv").query("model == 'cox'")
    by_fold = result.metrics.query("model == 'cox' and metric == 'harrell_c'")
    assert found["harrell_c"].tolist() == pytest.approx(by_fold["value"][:2].tolist())


def test_it_holds_no_patient_and_text_stays_text(written):
    folder = written[1].parent
    for path in [folder / "report.html", *folder.glob("figures/*.svg"), *folder.glob("tables/*")]:
        assert not re.search(r"Tiny|(?<![.\d])98,?765", path.read_text()), path.name
    assert re.findall("<script|<b>", written[1].read_text()) == ["<script"]  # that of the contents
    assert not any({"row", "id"} & set(pd.read_csv(file)) for file in folder.glob("tables/*"))
    assert f"'{AWKWARD}" in pd.read_csv(folder / "tables/importance.csv")["column"].tolist()
    pictures = re.findall(r"base64,([^\"]+)", written[1].read_text())
    texts = {text for svg in pictures for text in ElementTree.fromstring(b64decode(svg)).itertext()}
    assert AWKWARD in texts


def test_chromium_shows_it_without_an_error_or_a_request(written, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    # The probe is added to a copy that lacks the page's file ban on scripts and requests.
    probe = """<script>onload = () => { document.title = JSON.stringify({
        broken: [...document.images].filter(image => !image.naturalWidth).length,
        overflows: document.documentElement.scrollWidth > innerWidth,
        addresses: [...document.querySelectorAll("[src], [href]")].map(tag => tag.src || tag.href)
            .filter(url => !url.startsWith("data:") && !url.startsWith(location.href + "#")),
        requests: performance.getEntriesByType("resource").map(entry => entry.name)}) }</script>"""
    copy = tmp_path / "probed.html"
    copy.write_text(re.sub("<meta http-equiv.*>", probe, written[1].read_text()))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--enable-logging=stderr", "--window-size=500,900", f"--user-data-dir={tmp_path}/p"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    for path in (written[1], copy):
        shown = subprocess.run([browser, *flags, path.as_uri()], capture_output=True, text=True)
        assert "Verdict" in shown.stdout
        assert "CONSOLE" not in shown.stderr  # where a blocked request would be told of
    found = json.loads(re.search("<title>(.*)</title>", shown.stdout)[1])
    assert found == {"broken": 0, "overflows": False, "addresses": [], "requests": []}


@pytest.mark.usefixtures("no_figures")
def test_each_cause_is_reported_also_with_late_entry(tmp_path):
    data = simulate(500, 5, **COMPETING)
    options = {"causes": ["relapse", "death"], "times": 15, "by": "x0", "explain": True}
    write_report(compare({"cox": CoxPH()}, data.X, data.y, cv=2, **options), tmp_path)
    for name in ("calibration", "net_benefit", "risk_groups", "importance", "subgroups"):
        assert set(pd.read_csv(tmp_path / f"tables/{name}.csv")["cause"]) == {"relapse", "death"}


@pytest.mark.usefixtures("no_figures")
def test_a_model_of_one_cause_is_left_out_of_d_calibration(tmp_path):
    data = simulate(400, 5, n_causes=2, nonlinear=False)
    models = {"km": KaplanMeier(), "fine_gray": FineGray()}
    result = compare(models, data.X, data.y, cv=Holdout(test=0.5), times=15)
    page = write_report(result, tmp_path).read_text()
    assert "Use fine_gray for cause 1" in page
    assert "That leaves out fine_gray" in page
    assert "pass explain=True" in page


@pytest.mark.usefixtures("no_figures")
def test_a_few_rows_are_enough_and_nothing_is_overwritten(tmp_path):
    X, y = mixed_table()
    result = study.evaluate({"cox": CoxPH().fit(X, y)}, X[:9], y[:9], explain=True)
    assert "The scores rest on only" in write_report(result, tmp_path).read_text()
    with pytest.raises(SurvnetsError, match="Choose another folder"):
        write_report(result, tmp_path)


def test_a_model_is_known_by_its_kind_and_not_by_its_name():
    X, y = mixed_table(200)
    models = {"flat": KaplanMeier(), "cox": CoxPH(alpha=50), "km": CoxPH()}
    result = compare(models, X, y, cv=2)
    assert result.cox == "km"
    assert [name for name, colour in Subject(result).colours.items() if colour == GREY] == ["flat"]


@pytest.mark.parametrize(("formula", "has_flags"), [(None, True), ("x0 + x1", False)])
def test_the_methods_claim_flags_for_gaps_only_of_a_model_that_has_them(formula, has_flags):
    data = simulate(150, 5)
    X = data.X.assign(x0=data.X["x0"].mask(data.X.index < 60))
    comparison = compare({"cox": CoxPH(formula=formula)}, X, data.y, cv=2, n_jobs=1)
    assert ("missing(x0)" in comparison.models["cox"].coef_) == has_flags
    assert ("indicator of them" in " ".join(_prose(Subject(comparison)).split())) == has_flags
