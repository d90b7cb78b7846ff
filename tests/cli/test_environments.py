"""Commands under a memory cap, on a read-only install, and piped in Windows-1252."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.data import load_example
from survnets.models import RandomSurvivalForest
from tests.support import FIXTURES, HARD_INPUTS, ROOT

SAVED = FIXTURES / "saved" / "format-1"
QUICK = ["tracking=none", "report=false"]

# One process tries them all, since starting it takes most of the time.
UNDER_A_CAP = """
import json, resource, sys
from survnets import Run, SurvnetsError
from survnets.cli.main import main
import survnets.cli.train
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, in_use + 2**30))
for arguments in json.load(sys.stdin):
    try:
        main(arguments)
    except SystemExit as stop:
        print("refused", " ".join(str(stop).split()))
try:
    Run.open(sys.argv[1]).predict(sys.argv[2], times=range(10**12))
except SurvnetsError as error:
    print("refused", error)
"""


def times(count):
    return f"times=[{','.join(str(10 + step / 1000) for step in range(count))}]"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_sizes_beyond_the_limits_are_refused_at_once(tmp_path):
    cohort = pd.read_csv(SAVED / "cohort.csv")
    pd.concat([cohort] * 1100).to_csv(tmp_path / "many.csv", index=False)
    train = ["train", "data=veteran", "model=rsf", *QUICK]
    later = [f"run={SAVED / 'run'}", f"data.path={SAVED / 'cohort.csv'}"]
    searched = ["search=grid", "search.space.rsf.n_estimators=[5,1000000000]"]
    cases = [
        ([*train, "model.rsf.n_estimators=1000000000"], "equal to 10000"),
        ([*train, *searched], "equal to 10000"),
        ([*train, "model.rsf.n_jobs=1000000"], "equal to 512"),
        ([*train, "n_jobs=1000000"], "equal to 512"),
        ([*train, f"seed={10**30}"], "less than 4294967296"),
        ([*train, "cv.folds=100", "cv.repeats=1000"], "limit is 5,000"),
        ([*train, times(51)], "limit is 50"),
        (["evaluate", *later, *QUICK, times(51)], "limit is 50"),
        (["predict", *later, times(1001)], "limit is 1,000"),
        (["predict", later[0], "data.path=many.csv", "model=[km,cox]", times(1000)], "100,000,000"),
    ]
    finished = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, SAVED / "run", SAVED / "cohort.csv"],
        input=json.dumps([arguments for arguments, _ in cases]),
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert finished.returncode == 0, finished.stderr
    refusals = [line for line in finished.stdout.splitlines() if line.startswith("refused")]
    expected = [*(words for _, words in cases), "limit is 1,000"]
    for refusal, words in zip(refusals, expected, strict=True):
        assert words in refusal
        assert len(refusal) < 300
    assert not (tmp_path / "outputs").exists()


def test_a_forest_refuses_too_many_trees_and_takes_any_depth():
    X, y = load_example("veteran")
    with pytest.raises(SurvnetsError, match="n_estimators=10001"):
        RandomSurvivalForest(n_estimators=10_001).fit(X, y)
    vast = RandomSurvivalForest(n_estimators=3, max_depth=10**30, max_features=10**30)
    unlimited = RandomSurvivalForest(n_estimators=3, max_features=None)
    assert vast.fit(X, y).predict(X).tolist() == unlimited.fit(X, y).predict(X).tolist()


@pytest.mark.slow
def test_an_install_where_nothing_can_be_cached_runs(tmp_path):
    """A file stands where each cache's folder would go, since permissions do not stop root."""
    install = tmp_path / "install"
    for name in ("survnets", "configs"):
        shutil.copytree(ROOT / name, install / name, ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(install), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    keys = ["data=veteran", "model=rsf", "model.rsf.n_estimators=3", "n_jobs=1", "output=run"]

    command = [sys.executable, "-m", "survnets", "train", *keys, *QUICK]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)

    assert (tmp_path / "run" / "models" / "rsf").is_dir()
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_every_command_prints_in_windows_1252(tmp_path):
    table = pd.read_csv(HARD_INPUTS / "plain.csv").rename(columns={"marker": "β2 ≥ 東"})
    table.assign(code="Ж" + table.index.astype(str)).to_csv(tmp_path / "a.csv", index=False)
    data = ["data.path=a.csv", "data.id=code"]
    commands = [
        ["train", *data, "model=cox", "n_jobs=1", "output=run", *QUICK],
        ["train", *data, "data.drop=[β2 ≥ 東]", "--cfg", "job"],
        ["evaluate", "run=run", *data, *QUICK],
        ["predict", "run=run", *data],
        ["analyze", "analysis=cox", *data, "tracking=none"],
        *([name, "--help"] for name in ("train", "evaluate", "predict", "analyze", "ui")),
    ]
    script = f"from survnets.cli.main import main\nfor words in {commands!a}: main(words)"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}

    finished = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True
    )

    assert finished.returncode == 0, finished.stderr
    printed = finished.stdout.decode("cp1252")
    assert "±" in printed
    assert r"\u03b22" in printed
