"""What Hydra's documentation teaches works here, and a user's text stays text."""

import logging
import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml

from survnets import Run, load_model
from survnets.study.units import Unit
from tests.support import HARD_INPUTS

QUICK = ["n_jobs=1", "cv.folds=2", "report=false", "tracking=none"]
KM = ["data.path=plain.csv", "model=km", *QUICK]
COX = ["data.path=plain.csv", "model=cox", *QUICK]
MINE = """
defaults: [train, override model: [cox], override tracking: none, _self_]
data: {path: plain.csv}
cv: {folds: 2}
n_jobs: 1
report: false
"""
RIDGE = "ridge: {_target_: survnets.models.CoxPH, alpha: 7}"


@pytest.fixture(autouse=True)
def table(tmp_path):
    shutil.copy(HARD_INPUTS / "plain.csv", tmp_path)


@pytest.fixture(autouse=True)
def logging_as_before(monkeypatch):
    """Hydra configures the root logger, as a program may."""
    root = logging.getLogger()
    level = root.level
    monkeypatch.setattr(root, "handlers", list(root.handlers))
    yield
    root.setLevel(level)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def config_of(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def top_level():
    return {path.name for path in Path().iterdir()}


def test_a_config_file_builds_on_the_shipped_one_and_names_the_output(survnets):
    write("conf/mine.yaml", MINE + "output: seed_${seed}")
    flags = ["--config-path", "conf", "--config-name", "mine"]

    survnets("train", *flags, "seed=3")

    run = Run.open("seed_3")
    assert run.model_names() == ["cox"]
    assert run.command == "survnets train --config-path=conf --config-name=mine seed=3"
    assert top_level() == {"plain.csv", "conf", "seed_3"}
    with pytest.raises(SystemExit, match="seed_3 is in use"):
        survnets("train", *flags, "seed=3")


def test_an_experiment_names_the_output_unless_one_is_typed(survnets):
    write("conf/experiment/mine.yaml", "# @package _global_\noutput: theirs")
    survnets("train", "--config-dir", "conf", "+experiment=mine", *KM)
    survnets("train", "--config-dir", "conf", "experiment=mine", *KM, "output=typed")
    assert top_level() == {"plain.csv", "conf", "theirs", "typed"}


def test_a_runs_own_config_repeats_it(survnets):
    survnets("train", *COX, "model.cox.alpha=4", "output=first")
    survnets("train", "--config-path=first", "--config-name=config", "output=again")
    assert Path("again/metrics.csv").read_text() == Path("first/metrics.csv").read_text()


def test_a_file_without_defaults_needs_only_what_differs(survnets):
    write("conf/train.yaml", "data: {path: plain.csv}\nmodel: [km]")
    survnets("train", "--config-path=conf", *QUICK[:3], "+tracking=none", "output=run")
    assert Run.open("run").model_names() == ["km"]


def test_a_users_config_outranks_a_shipped_one_of_its_name(survnets):
    write("conf/model/cox.yaml", RIDGE.replace("ridge", "cox"))
    printed = survnets("train", "--config-dir=conf", "model=cox", "--cfg", "job")
    assert yaml.safe_load(printed)["model"]["cox"]["alpha"] == 7


@pytest.mark.parametrize("is_typed", [True, False])
def test_the_search_path_adds_options_and_groups(survnets, is_typed):
    write("more/model/ridge.yaml", RIDGE)
    write("more/site/leeds.yaml", "file: plain.csv")
    write("conf/mine.yaml", MINE + "hydra: {searchpath: [file://more]}")
    where = ["hydra.searchpath=[file://more]"] if is_typed else ["-cp=conf", "-cn=mine"]
    chosen = ["model=[ridge,other:ridge]", "+site=leeds", "data.path=${site.file}"]

    survnets("train", *where, *chosen, *QUICK, "output=run")

    assert [load_model(f"run/models/{name}").alpha for name in ("ridge", "other")] == [7, 7]


def test_a_users_own_group_is_swept(survnets):
    write("conf/site/leeds.yaml", "seed: 3")
    write("conf/site/york.yaml", "seed: 4")
    survnets("train", "-m", "-cd=conf", "+site=leeds,york", "seed=${site.seed}", *KM, "output=all")
    assert [config_of(f"all/{job}")["seed"] for job in (0, 1)] == [3, 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    "how",
    [
        ["hydra.mode=MULTIRUN", "model.cox.alpha=1,5"],
        ["-cd=conf", "experiment=sweep"],
        ["-cd=conf", "experiment=other", "model.cox.alpha=1,5"],
    ],
    ids=["typed", "in a file", "typed over a file"],
)
def test_the_mode_makes_a_multirun(survnets, how):
    sweep = "# @package _global_\nhydra: {mode: MULTIRUN, sweeper: {params: {model.cox.alpha: X}}}"
    write("conf/experiment/sweep.yaml", sweep.replace("X", "'1,5'"))
    write("conf/experiment/other.yaml", sweep.replace("X", "'2,3,4'"))
    survnets("train", *how, *COX, "output=sweep")
    settings = pd.read_csv("sweep/summary.csv")["settings"].tolist()
    assert settings == ["model.cox.alpha=1", "model.cox.alpha=5"]
    assert load_model("sweep/1/models/cox").alpha == 5


def test_hydras_own_keys_name_the_folders_and_its_files_may_lie_there(survnets):
    own_files = ["hydra.output_subdir=.hydra", "hydra/job_logging=default"]
    survnets("train", *KM, "hydra.run.dir=one", *own_files)
    assert {"run.json", ".hydra", "survnets.log"} <= {path.name for path in Path("one").iterdir()}

    survnets("train", "-m", "seed=4,5", *KM, "hydra.sweep.dir=many", "hydra.sweep.subdir=s${seed}")
    assert pd.read_csv("many/summary.csv")["job"].tolist() == ["s4", "s5"]
    assert config_of("many/s5")["seed"] == 5


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--info"], "Defaults List"),
        (["--info", "defaults-tree"], "model: km"),
        (["--info", "searchpath"], "configs"),
        (["--cfg", "job", "--resolve", "seed=${cv.folds}"], "seed: 2"),
        (["--hydra-help"], "--multirun"),
    ],
)
def test_hydras_flags_print_and_run_nothing(survnets, flags, expected):
    assert expected in survnets("train", *KM, *flags)
    assert top_level() == {"plain.csv"}


def test_values_of_every_kind_are_interpolated(survnets, monkeypatch):
    monkeypatch.setenv("TABLE", "plain")
    values = [
        "data.path=${oc.env:TABLE}.csv",
        "+unused=[marker]",
        "data.drop=${unused}",
        "model.cox.columns=[${oc.env:ABSENT,age},treated]",
        "model.cox.alpha=${cv.folds}",
        "output=${hydra:job.name}_${model.cox.alpha}",
        "tracking.experiment=${hydra:runtime.output_dir}",
    ]
    survnets("train", "model=cox", *QUICK, *values)
    config = config_of("survnets_2")
    assert config["data"]["drop"] == ["marker"]
    assert config["model"]["cox"]["columns"] == ["age", "treated"]
    assert config["model"]["cox"]["alpha"] == 2
    assert config["tracking"]["experiment"] == str(Path("survnets_2").absolute())


def test_text_like_an_interpolation_survives_typing_and_resuming(survnets, monkeypatch):
    names = {"time": "${seed}", "age": "${oc.env:HOME}"}
    pd.read_csv("plain.csv").rename(columns=names).to_csv("plain.csv", index=False)
    with monkeypatch.context() as patched:
        patched.setattr(Unit, "run", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(SystemExit):
            survnets("train", *COX, r"data.time=\${seed}", r"output=run\${x}")

    survnets(*shlex.split(Run.open("run${x}").resume_command)[1:])

    assert config_of("run${x}")["data"]["time"] == "${seed}"
    assert "${oc.env:HOME}" in load_model("run${x}/models/cox").feature_names_in_


def test_a_printed_remedy_keeps_such_a_name_as_text(survnets):
    table = pd.read_csv(HARD_INPUTS / "separation.csv").rename(columns={"flag": "${x}"})
    table.to_csv("plain.csv", index=False)
    with pytest.raises(SystemExit) as refusal:
        survnets("train", *KM)
    remedy = shlex.split(re.search(r"'data\.drop=.*?\]'", str(refusal.value))[0])
    survnets("train", *KM, *remedy, "output=run")
    assert config_of("run")["data"]["drop"] == ["${x}"]


WRITES_WHERE_IT_IS = """
from pathlib import Path
from survnets.models import KaplanMeier

class Noting(KaplanMeier):
    can_be_saved = False

    def _fit(self, cohort):
        Path("note.txt").touch()
        super()._fit(cohort)
"""


@pytest.mark.parametrize(("sweep", "folder"), [([], "run"), (["-m", "seed=0,1"], "run/1")])
def test_chdir_moves_the_users_code_and_no_input_or_store(
    survnets, mlflow_runs, monkeypatch, sweep, folder
):
    monkeypatch.delitem(sys.modules, "noting", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("noting.py", WRITES_WHERE_IT_IS)
    keys = [*KM[:-1], "model.km._target_=noting.Noting", "output=run"]

    survnets("train", *keys, *sweep, "hydra.job.chdir=true")

    assert Path(folder, "note.txt").exists()
    assert Path(folder, "metrics.csv").exists()
    assert list(Path().rglob("mlflow.db")) == [Path("mlflow.db")]
    assert mlflow_runs[1]()


def test_chdir_finds_a_run_to_predict_with(survnets):
    survnets("train", *COX, "output=run")
    survnets("predict", "run=run", "data.path=plain.csv", "output=new", "hydra.job.chdir=true")
    assert len(pd.read_csv("new/predictions.csv")) == 150


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("data.time=${x}", r"(?s)'x' not found.*put a backslash first"),
        ("data.time=${x", "put a backslash first"),
        ("output=${x}", "put a backslash first"),
        ("output=${hydra:runtime.output_dir}/a", "cannot lie within it"),
        ("--config-path=absent", "no folder of configs at absent"),
        ("--config-name=absent", "Cannot find primary config 'absent'"),
        ("--config-path=conf --config-name=misspelt", "Did you mean 'seed'"),
        ("--config-path=conf/circle", "give your file another name"),
        ("-m sed=1,2", "Did you mean 'seed'"),
        ("--shell-completion", "no tab completion"),
        ("--resolve", "--cfg job"),
        ("resume=absent", "no folder absent"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(survnets, words, message):
    write("conf/misspelt.yaml", MINE + "sed: 1")
    write("conf/circle/train.yaml", MINE)
    with pytest.raises(SystemExit, match=message):
        survnets("train", *words.split())
    assert top_level() == {"plain.csv", "conf"}
