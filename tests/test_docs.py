"""Every page's examples run, in order, on small tables, and give what the page says."""

import ast
import re
import runpy
import shlex
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import invweibull

from survnets import distributions, make_outcome, simulate
from survnets.analyses.distributions import DistributionsAnalysis
from survnets.cli.main import main
from survnets.distributions.families import Family
from survnets.models import NeuralModel, RandomSurvivalForest, Search, proposals
from tests.networks import pretrained_folder, write_patients
from tests.support import FIXTURES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BRIEF = {
    NeuralModel: {"max_epochs": 2, "inner_folds": 2},
    RandomSurvivalForest: {"n_estimators": 8},
    Search: {"n_trials": 2},
    DistributionsAnalysis: {"families": ["weibull", "lognormal"], "n_bootstrap": 3},
}


@cache
def tables():
    data, rng = simulate(240, 5, n_causes=2), np.random.default_rng(0)
    time, cause = data.y["time"], data.y["cause"]
    X = pd.DataFrame(
        {
            "age": (60 + 9 * data.X["x0"]).round(),
            "sex": np.where(data.X["x1"] > 0, "female", "male"),
            "arm": rng.choice(["A", "B"], len(time)),
            "site": rng.choice(["north", "south", "west"], len(time)),
            "stage": np.digitize(data.X["x2"], [-0.5, 0.5]) + 1,
        }
    )
    cohort = X.assign(os_months=time, dead=data.y["event"] * 1, pfs=rng.random(len(time)))
    diagnosed = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(999, size=len(X)), "D")
    seen = diagnosed + pd.to_timedelta(np.ceil(30 * time), "D")
    visits = pd.read_csv(FIXTURES / "data" / "cav.csv").head(700)
    clinic = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").query("id <= 120")
    clinic = clinic.assign(day=clinic["visit"], event=(clinic["status"] == 2) * 1)
    scans = {"first_date": diagnosed, "second_date": seen, "first_major": 10, "first_minor": 8}
    return {
        "cohort.csv": cohort[:160],
        "cohort.xlsx": cohort.drop(columns="dead").assign(status=np.where(cause, "dead", "alive")),
        "other_hospital.csv": cohort[160:],
        "other.xlsx": cohort[160:].rename(columns={"os_months": "months", "dead": "died"}),
        "new.csv": X[:3],
        "dates.csv": X.assign(diagnosed=diagnosed, last_seen=seen, dead=cohort["dead"]),
        "lesions.csv": X.assign(time=time, event=cohort["dead"], patient=X.index // 2),
        "relapses.csv": X.assign(time=time, status=np.array(["alive", "relapse", "death"])[cause]),
        "codes.csv": X.assign(time=time, code=cause + (cause == 2) * (X.index % 2)),
        "registry.csv": X.assign(
            time=time, event=cohort["dead"], enrolled=time * (X.index % 2) / 3
        ),
        "events.csv": X.assign(
            relapse=cause == 1,
            relapse_time=time,
            death=(cause == 2) | ((cause == 1) & (X.index % 2 == 0)),
            death_time=time + 9 * (cause == 1),
        ),
        "case_cohort.csv": pd.read_csv(FIXTURES / "real-files" / "weights.csv"),
        "changes.csv": visits,
        "visits.csv": visits,
        "clinic.csv": clinic[["id", "day", "bili", "stage", "time", "event"]],
        "scans.csv": pd.DataFrame(scans).assign(second_major=11 + time / 9, second_minor=9),
    }


@pytest.fixture(autouse=True)
def apart(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "mynets", raising=False)
    with patch.dict(Family.by_family_name):
        yield


@pytest.fixture
def brief(monkeypatch):
    for cls, settings in BRIEF.items():

        def check(self, original=cls.check, settings=settings):
            vars(self).update(settings)
            return original(self)

        monkeypatch.setattr(cls, "check", check)
    monkeypatch.setitem(distributions.rank.__kwdefaults__, "n_bootstrap", 0)
    grid = proposals.grid
    monkeypatch.setattr(proposals, "grid", lambda *space: (part[:2] for part in grid(*space)))
    blank, save = Figure((0.1, 0.1)), Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda _, *path, **how: save(blank, *path, **how))


def commands(block):
    """Not make and pip, which .ci/run covers, nor ui, which serves until it is stopped."""
    for line in block.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True) or [None]
        if program == "survnets" and arguments != ["ui"]:
            yield arguments


def run(command, *arguments, with_report):
    """Run a command as briefly as it can be, and check each folder that it writes."""
    if command == "analyze" and arguments[0].startswith("experiment="):
        arguments += ("--cfg", "job")  # they need their studies' data, and have tests of their own
    elif command == "train":
        folds = [] if any(key.startswith("cv") for key in arguments) else ["cv.folds=2"]
        arguments += ("n_jobs=1", *folds)
        if "hydra/launcher=joblib" in arguments:  # its processes would train in full
            arguments += ("model=km", "hydra.launcher.n_jobs=1")
        arguments = [re.sub(r"^stability=\d+", "stability=3", key) for key in arguments]
    if command in ("train", "evaluate") and not with_report:
        arguments = [*arguments, "report=false"]
    if command != "export":
        arguments = [*arguments, "tracking=none"]

    main_file, check = WRITTEN[command]
    before = set(Path().rglob(main_file))
    main([command, *arguments])
    written = set(Path().rglob(main_file)) - before
    assert written or any(key in ("--cfg", "--info", "--help") for key in arguments)
    for path in written:
        check(path, dict(key.split("=", 1) for key in arguments if "=" in key))


def check_scores(path, keys):
    summary = pd.read_csv(path, index_col="model")
    if jobs := list(path.parent.glob("*/summary.csv")):  # a multirun's table of all its jobs
        assert len(summary) == sum(len(pd.read_csv(job)) for job in jobs)
        return
    assert summary.filter(regex="^ibs(_cause_.*)?(?<!_sd)$").max(axis=1).between(0, 0.5).all()
    assert set(pd.read_csv(path.with_name("predictions.csv"))["model"]) == set(summary.index)
    if keys.get("model", "").startswith("[") and "," in keys["model"]:
        names = [name.partition(":")[0] for name in keys["model"].strip("[]").split(",")]
        assert set(names) <= set(summary.index)
    assert path.with_name("report.html").exists() == (keys.get("report") != "false")
    if "output" in keys and "$" not in keys["output"]:
        assert path.is_relative_to(keys["output"])


def check_predictions(path, keys):
    predictions = pd.read_csv(path)
    for time in ast.literal_eval(keys.get("times", "[]")):
        assert f"survival_{time}" in predictions
    survival = predictions.filter(like="survival_").to_numpy()
    assert ((survival[:, 0] >= 0) & (survival[:, 0] <= 1)).all()
    assert not (np.diff(survival) > 0).any()
    assert path.with_name("contributions.csv").exists() == ("explain" in keys)
    assert path.with_name("what_if.csv").exists() == any("what_if" in key for key in keys)


def check_analysis(path, keys):
    tables = [pd.read_csv(table) for table in path.parent.rglob("*.csv")]
    assert any(len(table) for table in tables)


def check_export(path, keys):
    assert "python_function" in path.read_text()


WRITTEN = {
    "train": ("summary.csv", check_scores),
    "evaluate": ("summary.csv", check_scores),
    "predict": ("predictions.csv", check_predictions),
    "analyze": ("config.yaml", check_analysis),
    "export": ("MLmodel", check_export),
}


def run_python(block, page, names):
    """Run a block as a notebook would, and check each value that it would show."""
    for statement in ast.parse(block).body:
        if isinstance(statement, ast.Expr):
            value = eval(compile(ast.Expression(statement.value), page.name, "eval"), names)
            for part in value if isinstance(value, tuple) else [value]:
                assert has_content(part), ast.unparse(statement)
        else:
            exec(compile(ast.Module([statement], []), page.name, "exec"), names)


def has_content(value):
    """Whether a number, an array or a table holds something, and not only gaps."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return has_content(value["time"])
    if isinstance(value, pd.DataFrame | pd.Series | np.ndarray | float):
        return bool(np.any(pd.notna(np.asarray(value))))
    return True


def require_printed(shown, printed):
    """Each line of the page's sample begins as some printed line does. Its figures may differ."""
    openings = {tuple(line.split()[:1]) for line in printed.splitlines()}
    for line in shown.splitlines():
        if line[:1].isalpha() or (line.startswith(" ") and line[1:2].isalpha()):
            assert tuple(line.split()[:1]) in openings, line


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_the_examples_run(page, brief, capsys):
    text, names = page.read_text(), {}
    for name, table in tables().items():
        if name in text:
            (table.to_csv if name.endswith("csv") else table.to_excel)(name, index=False)
    if "imaging/cohort.csv" in text:
        write_patients(Path("imaging"), 60)
        Path("mynets.py").write_text("from tests import networks\nclass Wide(networks.Wide): ...")
    if embedding := re.search(r"data\.embed\.\w+=(\S+)", text):
        pretrained_folder(embedding[1])
    for language, block in BLOCK.findall(text):
        if language == "python":
            run_python(block, page, names)
        elif language == "text":
            require_printed(block, capsys.readouterr().out)
        else:
            for arguments in commands(block):
                run(*arguments, with_report=page.stem == "report")


def test_the_new_head_learns_and_the_new_family_is_scipys():
    blocks, names = BLOCK.findall((ROOT / "docs" / "extending.md").read_text()), {}
    for _, block in (blocks[0], blocks[2]):
        exec(block, names)
    data = simulate(1000, 5)
    found = names["LogisticNet"](learning_rate=0.01).fit(data.X, data.y).predict_curves(data.X)
    truth = data.curves.survival([10, 30])
    assert (
        np.abs(found.survival([10, 30]) - truth).mean() < np.abs(truth - truth.mean(0)).mean() / 2
    )

    time = invweibull.rvs(2, scale=9, size=200, random_state=0)
    fit = distributions.fit("inverse_weibull", make_outcome(time, time > 0))
    expected = invweibull.logpdf(time, *invweibull.fit(time, floc=0)).sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in anchors


def test_the_reference_is_that_of_the_docstrings():
    maker = runpy.run_path(ROOT / "docs" / "make_reference.py")
    for names in maker["public_names"]().values():
        assert [name for name, item in names.items() if not maker["docstring"](item)] == []
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["reference"](), "Run make docs."
