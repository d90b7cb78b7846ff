"""An exported model answers as predict does, and holds nothing of a patient but event times."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from packaging.requirements import Requirement

from survnets import Run, SurvnetsError, export, simulate, train
from survnets.data import Encoder, Source
from survnets.models import Blend, CoxPH, DeepSurv, KaplanMeier, RandomSurvivalForest, Search
from tests import networks
from tests.support import FIXTURES, ROOT, shipped

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")

QUICK = {"max_epochs": 2, "inner_folds": 2, "n_estimators": 4}
NEW = pd.DataFrame(
    {
        "note": ["a", "b", "c"],
        "site": ["West", None, "north"],
        "marker": [0, 1, -1],
        "age": [61.5, np.nan, 48],
        "patient": ["007", "008", "011"],
    }
)


def cohort(n_rows=120, n_causes=1):
    data, rng = simulate(n_rows, 5, n_causes=n_causes), np.random.default_rng(0)
    return pd.DataFrame(
        {
            "patient": [f"MRN-{number}" for number in rng.permutation(n_rows) + 77_000],
            "age": 60 + 9 * data.X["x0"],
            "marker": data.X["x1"],
            "site": rng.choice(["north", "south", "west"], n_rows),
            "time": data.y["time"],
            "event": data.y["cause"] if n_causes > 1 else data.y["event"] * 1,
        }
    )


def trained(folder, models, table=None, stability=0, **keys):
    if "path" not in keys:
        keys = {"path": folder / "cohort.csv", "id": "patient", **keys}
        (cohort() if table is None else table).to_csv(keys["path"], index=False)
    options = {"cv": {"folds": 2}, "report": False, "tracking": False, "n_jobs": 1}
    return train(models, Source(**keys), output=folder / "run", stability=stability, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    models = {
        "blend": shipped("blend", QUICK),
        "cox": CoxPH(),
        "hot": Blend({"km": KaplanMeier(), "cox": CoxPH(encoder=Encoder(categories="hot_deck"))}),
    }
    return trained(tmp_path_factory.mktemp("trained"), models)


@pytest.fixture(scope="module")
def blend(run, tmp_path_factory):
    with pytest.warns(UserWarning, match="holds a random forest"):
        return export(run, tmp_path_factory.mktemp("blend"), model="blend")


@pytest.fixture(scope="module")
def cox(run, tmp_path_factory):
    return export(run.folder, tmp_path_factory.mktemp("cox"), model="cox")


@pytest.fixture(autouse=True)
def restored_path(monkeypatch):
    """MLflow puts a model's code on the path."""
    monkeypatch.setattr(sys, "path", list(sys.path))


def request(rows, form, **params):
    if form == "csv":
        return rows.to_csv(index=False), "text/csv"
    body = {f"dataframe_{form}": json.loads(rows.to_json(orient=form, double_precision=15))}
    return json.dumps(body | {"params": params}), "application/json"


def table_of(answer):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return pd.DataFrame(json.loads(answer, parse_constant=refuse)["predictions"])


def ask(folder, rows, form="split", **params):
    """Through the function that MLflow's server calls."""
    model = mlflow.pyfunc.load_model(folder)
    body, kind = request(rows, form, **params)
    return table_of(invocations(body, kind, model, model.metadata.get_input_schema()).response)


def assert_same(found, expected):
    found = found.astype(expected.dtypes)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


# Run by the server's processes as they start. It notes and stops whatever would leave the machine.
WATCH = """
import os, sys

def watch(event, arguments):
    host = None
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event == "exec" and arguments[0].co_filename.endswith("served.py"):
        print("loader", arguments[0].co_filename, file=sys.stderr, flush=True)
    if host not in (None, "127.0.0.1"):
        print("contacted", host, file=sys.stderr, flush=True)
        raise OSError("no network")

sys.addaudithook(watch)
"""


@contextmanager
def serving(folder, log):
    (log.parent / "sitecustomize.py").write_text(WATCH)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    programs = Path(sys.executable).parent
    # MLflow also turns its telemetry off by itself in tests, which would prove nothing.
    environment = {k: v for k, v in os.environ.items() if k not in ("CI", "PYTEST_CURRENT_TEST")}
    environment |= {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PYTHONPATH": str(log.parent),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
    }
    command = [programs / "mlflow", "models", "serve", "-m", folder, "--env-manager", "local"]
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            env=environment,
            cwd=log.parent,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def post(body, kind):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", "/invocations", body, {"Content-Type": kind})
        response = connection.getresponse()
        return response.status, response.read()

    try:
        deadline = time.monotonic() + 300
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield post
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.slow
def test_a_served_blend_gives_the_numbers_of_predict(run, blend, tmp_path, survnets):
    NEW.to_csv("new.csv", index=False)
    keys = [f"run={run.folder}", "data.path=new.csv", "model=blend", "times=[5,20]"]
    survnets("predict", *keys, "output=predicted")
    expected = pd.read_csv("predicted/predictions.csv", dtype={"id": str})
    folder, log = shutil.copytree(blend, tmp_path / "moved"), tmp_path / "server.log"
    with serving(folder, log) as post:
        status, answer = post(*request(NEW, "split", times=[5, 20]))
        assert status == 200, answer
        assert_same(table_of(answer), expected.assign(beyond_follow_up=""))
        status, answer = post(*request(NEW.assign(site="east"), "csv"))
        assert status == 400
        assert "in training it held only north, south, west" in json.loads(answer)["message"]
    assert f"loader {folder / 'code'}" in log.read_text()
    assert "contacted" not in log.read_text()


@pytest.mark.parametrize("form", ["split", "records", "csv"])
@pytest.mark.parametrize(
    "rows",
    [NEW, NEW[1:2], NEW.drop(columns="patient"), NEW.assign(age=["61.125", "unknown", "48"])],
    ids=["many", "one_with_gaps", "no_id", "text_among_numbers"],
)
def test_raw_rows_are_answered_as_their_file_is(run, cox, form, rows, tmp_path):
    rows.to_csv(tmp_path / "new.csv", index=False)
    assert_same(ask(cox, rows, form), run.predict(tmp_path / "new.csv", model="cox"))


def test_params_are_the_keys_of_predict_and_an_empty_cell_is_null(run, cox):
    rows, keys = NEW.assign(site="east"), {"keep": ["site"], "drop": ["marker"]}
    expected = run.predict(rows, [3, 1e6], model="cox", **keys)
    assert expected["survival_1000000"].isna().all()
    assert_same(ask(cox, rows, times=[3, 1e6], **keys), expected)


@pytest.mark.parametrize(
    ("rows", "times"),
    [
        (NEW.assign(age=NEW["age"] * 365), []),
        (NEW.assign(age=["old", 50, 60]), []),
        (NEW.assign(site="east"), []),
        (NEW[["marker", "site"]], []),
        (NEW, [-1.0]),
    ],
)
def test_it_refuses_what_predict_refuses(run, cox, rows, times):
    with pytest.raises(SurvnetsError) as expected:
        run.predict(rows, times or None, model="cox")
    with pytest.raises(MlflowException) as found:
        ask(cox, rows, times=times)
    assert found.value.get_http_status_code() == 400
    assert str(expected.value) in found.value.message


def test_a_request_without_any_known_column_is_told_of_them(cox):
    with pytest.raises(MlflowException, match="columns: age, marker, site"):
        ask(cox, NEW.rename(columns=str.upper))


def test_labels_that_a_csv_reader_changes_stay_apart(tmp_path):
    table = cohort()
    table["code"] = np.resize(["A1", "1.1", "1.10"], len(table))
    table["therapy"] = np.resize(["None", "drug"], len(table))
    run = trained(tmp_path, {"cox": CoxPH()}, table, categorical=["code"])
    folder, rows = export(run, tmp_path / "m"), NEW.assign(code="1.10", therapy="drug")
    assert_same(ask(folder, rows, "csv"), run.predict(rows))
    rows["therapy"] = ["None", "", "drug"]
    assert_same(ask(folder, rows), run.predict(rows))
    with pytest.raises(MlflowException, match="may have been its label 'None'"):
        ask(folder, rows, "csv")


def test_the_folder_holds_no_pickle_row_identifier_or_path(run, blend):
    held, table = contents(blend), cohort()
    suffixes = {path.suffix for path in blend.rglob("*") if path.is_file()}
    source = {".py", ".pyi", ".typed", ".jinja", ".css"}
    assert suffixes - source == {"", ".yaml", ".txt", ".json", ".safetensors"}
    places = [run.folder.parent, blend, ROOT, Path(sys.prefix), Path.home() / "."]
    private = [*table["patient"], *(f"{place}{os.sep}" for place in places), run.data_hash, run.id]
    assert [text for text in private if text.encode() in held] == []
    assert not any(digest.tobytes() in held for digest in run.row_hashes().ravel())
    # Only the lowest, the highest and the median of a column are some patient's own.
    for name in ("age", "marker"):
        forms = [(np.float64(cell).tobytes(), repr(cell)[:12].encode()) for cell in table[name]]
        assert sum(any(form in held for form in pair) for pair in forms) <= 3


def test_requirements_are_pinned_and_the_signature_names_the_columns(run, cox):
    lines = (cox / "requirements.txt").read_text().splitlines()
    pins = {Requirement(line).name: str(Requirement(line).specifier) for line in lines}
    assert pins["numpy"] == f"=={np.__version__}"
    assert all(pin.startswith("==") and "+" not in pin for pin in pins.values())
    assert not pins.keys() & {"survnets", "pytest", "pycox"}
    signature = mlflow.pyfunc.load_model(cox).metadata.signature
    assert signature.inputs.input_names() == ["age", "marker", "site", "patient"]
    assert signature.outputs.input_names() == list(run.predict(NEW, model="cox"))


def test_paths_among_the_settings_and_project_files_are_left_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("uv.lock", "pyproject.toml"):
        Path(name).write_text("[project]")
    table, start = cohort(), tmp_path / "start"
    first = Source(frame=table, id="patient").read()
    DeepSurv(max_epochs=1, inner_folds=2).fit(first.X, first.y).save(start)
    tuned = DeepSurv(max_epochs=1, start_from=start, trainer={"default_root_dir": str(tmp_path)})
    search = Search(tuned, {"start_from": [str(start)]}, strategy="grid")
    run = trained(tmp_path, {"tuned": search})
    assert str(tmp_path).encode() in contents(run.model_path("tuned"))
    folder = export(run, "served")
    assert str(tmp_path).encode() not in contents(folder)
    assert not (folder / "uv.lock").exists()
    assert_same(ask(folder, NEW), run.predict(NEW))


@pytest.mark.parametrize(
    ("model", "message"),
    [("hot", "hot_deck"), ("cx", "Did you mean 'cox'")],
)
def test_a_refusal_leaves_no_folder(run, survnets, model, message):
    with pytest.raises(SystemExit, match=message):
        survnets("export", f"run={run.folder}", f"model={model}", "output=served")
    assert not Path("served").exists()


def test_a_forests_leaves_do_give_rows_away():
    """Why its export warns: an event's time marks the leaves that its patient lies in."""
    data = simulate(500, 5)
    model = RandomSurvivalForest().fit(data.X, data.y)
    forest, x = model.forest_, model.encoding_.transform(data.X)
    low, high = np.full((2, len(forest.feature), 5), [[[-np.inf]], [[np.inf]]])
    lowest, highest = np.full((2, len(forest.times), 5), [[[-np.inf]], [[np.inf]]])
    for node, (feature, left) in enumerate(zip(forest.feature, forest.left, strict=True)):
        if feature >= 0:
            low[left : left + 2], high[left : left + 2] = low[node], high[node]
            high[left, feature] = low[left + 1, feature] = forest.threshold[node]
        else:
            steps = forest.step_time[forest.first_step[node] : forest.first_step[node + 1]]
            lowest[steps] = np.maximum(lowest[steps], low[node])
            highest[steps] = np.minimum(highest[steps], high[node])
    events = data.y["event"]
    at = np.searchsorted(forest.times, data.y["time"][events])
    assert ((lowest[at] <= x[events]) & (x[events] <= highest[at])).all()
    assert np.median(highest[at] - lowest[at]) < 0.04


def test_groups_that_are_nearly_one_patient_and_identifiers_are_refused(tmp_path):
    table = cohort().assign(ward=["rare", *np.resize(["a", "b"], 119)])
    models = {name: CoxPH(encoder=Encoder(group_by=name)) for name in ("site", "ward", "age")}
    run = trained(tmp_path, models, table)
    assert (export(run, tmp_path / "m", model="site") / "MLmodel").exists()
    for name in ("ward", "age"):
        with pytest.raises(SurvnetsError, match=f"typical row .* '{name}'"):
            export(run, tmp_path / name, model=name)
    (folder := tmp_path / "kept").mkdir()
    run = trained(folder, {"km": KaplanMeier()}, id=None, keep=["patient"])
    with pytest.raises(SurvnetsError, match="'patient' belong to very few rows"):
        export(run, folder / "m")


def test_a_reduced_wide_table_leaves_no_array_of_rows(tmp_path):
    data = simulate(90, 300)
    table = data.X.assign(time=data.y["time"], event=data.y["event"] * 1)
    run = trained(tmp_path, {"odds": shipped("odds", {})}, table, id=None)
    folder = export(run, tmp_path / "m")
    assert run.load_models()["odds"].is_reduced
    arrays = safetensors.numpy.load_file(folder / "data/run/models/odds/arrays.safetensors")
    for array in arrays.values():
        if len(table) in array.shape:  # the times of the baseline, in their own order
            assert array.ndim == 1
            assert (np.diff(array) > 0).all()
    assert_same(ask(folder, data.X[:2]), run.predict(data.X[:2]))


def test_bootstrap_refits_go_with_their_model(tmp_path):
    run = trained(tmp_path, {"cox": CoxPH()}, stability=20)
    folder = export(run, tmp_path / "m")
    assert len(list(Run.open(folder / "data" / "run").load_refits("cox"))) == 20
    assert_same(ask(folder, NEW), run.predict(NEW))


def test_a_recalibrated_run(run, tmp_path):
    other = cohort(200)[120:].assign(patient=[f"other-{row}" for row in range(80)])
    options = {"report": False, "tracking": False, "output": tmp_path / "local"}
    run.evaluate(other, model="cox", recalibrate=True, **options)
    local = Run.open(tmp_path / "local")
    assert_same(ask(export(local, tmp_path / "m"), NEW), local.predict(NEW))


def test_competing_risks_with_delayed_entry(tmp_path):
    table = cohort(n_causes=2)
    table["enrolled"] = table["time"] * (table.index % 2) / 3
    keys = {"causes": {"relapse": 1, "death": 2}, "entry": "enrolled"}
    run = trained(tmp_path, {"cox": CoxPH()}, table, **keys)
    folder = export(run, tmp_path / "m")
    for rows in (NEW, NEW.assign(enrolled=[0, 4, 9])):
        assert_same(ask(folder, rows), run.predict(rows))


@pytest.mark.parametrize("clock", ["numbers", "dates"])
def test_visits(tmp_path, clock):
    table = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").query("id <= 100")
    table = table.assign(event=(table["status"] == 2) * 1)
    table = table[["id", "visit", "bili", "time", "event"]]
    keys = {"id": "id", "visit": "visit", "landmark": [365, 730], "window": 1095}
    if clock == "dates":
        table["first"] = pd.Timestamp("2010-01-01") + pd.to_timedelta(table["id"], "D")
        table["visit"] = (table["first"] + pd.to_timedelta(table["visit"], "D")).astype(str)
        table["first"], keys["start"] = table["first"].astype(str), "first"
    run = trained(tmp_path, {"cox": CoxPH()}, table, **keys)
    folder, rows = export(run, tmp_path / "m"), table.drop(columns=["time", "event"])[:15]
    assert_same(ask(folder, rows, "csv"), run.predict(rows))
    assert_same(ask(folder, rows, landmark=[400]), run.predict(rows, landmark=[400]))


def test_files_and_code_of_the_users_are_refused(tmp_path):
    networks.write_patients(tmp_path, 60)
    models = {
        "cox": CoxPH(),
        "net": DeepSurv(max_epochs=1),
        "own": DeepSurv(max_epochs=1, backbone=networks.Wide(), columns=["age"]),
    }
    run = trained(
        tmp_path,
        models,
        path=tmp_path / "cohort.csv",
        inputs={"scan": "image"},
        features=["age", "scan"],
    )
    with pytest.raises(SurvnetsError, match="must not open the files"):
        export(run, tmp_path / "m", model="net")
    with pytest.raises(SurvnetsError, match=r"code of your own, tests\.networks\.Wide"):
        export(run, tmp_path / "m", model="own")
    rows = pd.read_csv(tmp_path / "cohort.csv")[["age"]][:3]
    found = ask(export(run, tmp_path / "m", model="cox"), rows.assign(scan="no/such/file.png"))
    assert_same(found, run.predict(rows, model="cox"))


def test_the_command_exports_a_run_of_format_1(survnets):
    saved = FIXTURES / "saved" / "format-1"
    expected = pd.read_csv(saved / "predicted" / "predictions.csv")
    for keys, name in ([], "km"), (["model=cox"], "cox"):
        said = survnets("export", f"run={saved / 'run'}", *keys, f"output={name}")
        assert f"Exported {name} to {name}" in said
        found = ask(Path(name), pd.read_csv(saved / "cohort.csv")).filter(like="survival_")
        due = expected[expected["model"] == name][found.columns]
        assert found.shape[1] == 3
        assert found.to_numpy() == pytest.approx(due.to_numpy(), abs=1e-6)
    with pytest.raises(SurvnetsError, match="never overwritten"):
        export(Run.open(saved / "run"), "cox")
