import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.cli import analyze
from survnets.cli.main import main
from survnets.shipped import choices
from tests.support import FIXTURES, HARD_INPUTS, data_path, reference

PLAIN = f"data.path={HARD_INPUTS / 'plain.csv'}"
VETERAN = f"data.path={data_path('veteran.csv')}"
QUIET = ["tracking=none", "output=run"]


def configured(*typed):
    """The source and the analyses that the command would run."""
    with patch.object(analyze, "analyze") as run:
        main(["analyze", *typed])
    analyses, source = run.call_args.args
    return source, analyses


@pytest.mark.parametrize("name", choices("analysis", "analyze"))
def test_every_analysis_composes_with_the_defaults_of_its_class(name):
    analysis = configured(f"analysis={name}")[1][name]
    assert analysis.get_params() == type(analysis)().check().get_params()
    # analysis.KEY would replace the analysis of that name.
    assert not analysis.defaults().keys() & set(choices("analysis", "analyze"))


@pytest.mark.parametrize("name", choices("experiment", "analyze"))
def test_every_experiment_composes(name):
    assert configured(f"experiment={name}")[1]


def test_what_is_typed_outranks_an_experiment():
    typed = ["analysis.times=3", "analysis.km.times=1", "where=age > 60"]
    analyses = configured("experiment=tamoxifen_study", *typed)[1]
    assert (analyses["km"].times, analyses["markov"].times) == ([1], [3])
    assert (analyses["km"].where, analyses["tam"].where) == ("age > 60", "arm == Tam and age > 60")


def test_filters_add_up():
    analyses = configured("where=age > 60", "analysis.where=tsize < 30")[1]
    assert analyses["km"].where == "age > 60 and tsize < 30"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("analysis=[km,cure] analysis.weights=w", "cannot be used by cure"),
        ("analysis=[cox,tree,incidence] analysis.weights=w", "cannot be used by tree, incidence"),
        ("analysis=tree analysis.weights=w", "weights"),
        ("analysis=recovery by=arm", "by would have no effect on recovery"),
        ("analysis=recovery data.path=a.csv", "data.path would have no effect"),
        ("analysis=[km,recovery] analysis.recovery.where=a>1", "no effect on recovery"),
        ("analysis=recovery analysis.family=weibull analysis.n_starts=3", "n_starts would have no"),
        ("analysis=doubling_time data.event=dead", "data.event would have no effect"),
        ("analysis=doubling_time analysis.interval=t analysis.first_date=d", "first_date would"),
        ("analysis=markov analysis.state=s analysis.initial=well", "initial would have no"),
        ("analysis=markov analysis.events={a:b} analysis.exact_states=a", "exact_states would"),
        ("by=arm analysis.km.by=sex", "by would have no effect beside analysis.km.by"),
        ("by=arm analysis.by=sex", "by would have no effect beside analysis.by"),
    ],
)
def test_a_key_that_would_be_dropped_is_refused(typed, message):
    with pytest.raises(SystemExit, match=message):
        configured(*typed.split())


def test_a_key_that_some_analysis_takes_is_accepted():
    typed = ["analysis.weights=w", "by=arm", "analysis.cox.by=sex", "analysis.horizon=5"]
    km, cox, _, _ = configured("analysis=[km,cox,aft,recovery]", *typed)[1].values()
    assert (km.weights, km.by, cox.weights, cox.by) == ("w", "arm", "w", "sex")


@pytest.mark.parametrize("key", ["entry=start", "landmark=3", "upper=until"])
def test_no_analysis_passes_over_who_is_at_risk(key):
    source, analyses = configured("analysis=[km,doubling_time]", f"data.{key}")
    with pytest.raises(SurvnetsError, match=f"cannot use data.{key.split('=')[0]}"):
        analyses["doubling_time"].sample(source)


def test_weights_reach_every_chosen_analysis(survnets):
    table = f"data.path={FIXTURES / 'real-files' / 'weights.csv'}"
    typed = ["analysis.weights=weight", "analysis.times=24", "analysis.families=weibull"]
    survnets("analyze", "analysis=[km,aft]", table, *typed, "analysis.formula=age", *QUIET)
    expected = reference("weights")["sampled"]["values"]
    quoted = pd.read_csv("run/km/survival.csv").iloc[0]
    assert quoted["survival"] == pytest.approx(0.54685, abs=1e-6)
    assert quoted["se"] == pytest.approx(expected["se"][1])
    slope = pd.read_csv("run/aft/best_model.csv", index_col="term")["se"]["age"]
    assert slope == pytest.approx(expected["weibull_slope_se"], 1e-5)


def test_km_prints_writes_and_logs(survnets, mlflow_runs):
    printed = survnets("analyze", PLAIN, "by=treated", "output=run")
    assert "16.74" in printed
    assert pd.read_csv("run/tests.csv")["chi_square"][0] == pytest.approx(16.743623)
    saved = json.loads(Path("run/results.json").read_text())
    assert saved["tests"][0]["chi_square"] == pytest.approx(16.743623)
    (run,) = mlflow_runs[1]("attributes.run_name = 'km'")
    assert run.data.params["by"] == "treated"
    assert run.data.metrics["logrank_p_value"] == pytest.approx(saved["tests"][0]["p_value"])
    attached = {path.name for path in Path("mlruns").rglob("*")}
    assert {"survival.png", "tests.csv", "medians.csv", "config.yaml"} <= attached


def test_incidence_prints_writes_and_logs(survnets, mlflow_runs):
    table = [f"data.path={data_path('mgus2.csv')}", "data.event=status", "data.features=[age,sex]"]
    options = ["data.causes={progression:1,death:2}", "by=sex", "analysis.times=120", "output=run"]
    assert "progression" in survnets("analyze", "analysis=incidence", *table, *options)
    expected = reference("competing_risks")["mgus2"]["values"]
    saved = json.loads(Path("run/results.json").read_text())
    coef = {row["term"]: row["coef"] for row in saved["fine_gray"] if row["cause"] == "progression"}
    assert coef == pytest.approx(expected["fine_gray_cause_1"]["coef"], 1e-5)
    (run,) = mlflow_runs[1]("attributes.run_name = 'incidence'")
    assert run.data.metrics["gray_p_value_death"] == pytest.approx(expected["gray_test"]["p"][1])
    deaths = expected["by_group"]["male"]["cif"][1][2]
    assert run.data.metrics["incidence_death_at_120_male"] == pytest.approx(deaths)
    attached = {path.name for path in Path("mlruns").rglob("*")}
    assert {"incidence.png", "fine_gray_death.png", "gray_tests.csv"} <= attached


@pytest.mark.parametrize("name", sorted({*choices("analysis", "analyze")} - {"incidence"}))
def test_every_other_analysis_refuses_competing_causes(name):
    table = [f"data.path={data_path('pbc.csv')}", "data.event=status", "data.causes=[2,1]"]
    source, analyses = configured(f"analysis=[incidence,{name}]", *table)
    with pytest.raises(SurvnetsError, match=r"data\.causes=null, and list all causes"):
        analyses[name].sample(source)


def test_patients_rows_stay_out_of_mlflow(survnets, mlflow_runs):
    Path("scans.csv").write_text(
        "id,days,first_major,first_minor,second_major,second_minor\nP-17,90,4,2,8,2\nP-18,60,4,2,4,2\n"
    )
    options = ["analysis.interval=days", "analysis.families=[]", "data.id=id", "output=run"]
    printed = survnets("analyze", "analysis=doubling_time", "data.path=scans.csv", *options)
    times = pd.read_csv("run/doubling_times.csv", index_col="id")
    assert times["spherical_exponential"]["P-17"] == pytest.approx(30)
    attached = [path.read_bytes() for path in Path("mlruns").rglob("*") if path.is_file()]
    assert attached
    assert not any(b"P-17" in content for content in [printed.encode(), *attached])


def test_several_analyses_get_a_folder_each_and_one_failure_spares_the_rest(survnets, capsys):
    with pytest.raises(SystemExit) as stop:
        survnets("analyze", "analysis=[markov,tree]", VETERAN, "where=treatment == test", *QUIET)
    assert "markov: Say where the states are" in f"{stop.value}{capsys.readouterr().err}"
    assert pd.read_csv("run/tree/nodes.csv")["n"][0] == 68
    assert Path("run/tree/figures/tree.png").exists()


def test_the_wide_form_of_markov(survnets):
    events = "analysis.events={relapse:relapse_time,death:death_time}"
    table = f"data.path={data_path('rotterdam.csv')}"
    survnets("analyze", "analysis=markov", table, events, "analysis.times=1826.25", *QUIET)
    expected = reference("markov")["rotterdam"]["values"]["P"]["5"]
    matrix = pd.read_csv("run/transition_matrices.csv").filter(like="to ")
    assert matrix.values.ravel() == pytest.approx([*expected[0], *expected[1]])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("analysis.horizn=3", "Did you mean 'horizon'"),
        ("by=treatd", "Did you mean 'treated'"),
        ("analysis.band=linear", "cannot take band='linear'"),
        ("analysis.km=1", "as in analysis.km.times"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(survnets, capsys, option, message):
    with pytest.raises(SystemExit) as stop:
        survnets("analyze", PLAIN, option, *QUIET)
    assert message in f"{stop.value}{capsys.readouterr().err}"
    assert not Path("run").exists()


@pytest.mark.slow
def test_km_and_cox_run_without_torch(tmp_path):
    arguments = ["analyze", "analysis=[km,cox]", PLAIN, *QUIET]
    code = (
        "import sys; from survnets import stats; from survnets.cli.main import main; "
        f"stats.kaplan_meier, stats.cox; main({arguments!r}); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    coef = pd.read_csv(tmp_path / "run/cox/hazard_ratios.csv")["coef"]
    assert coef.tolist() == pytest.approx([0.070525, 0.497106, -0.934945], 1e-4)


@pytest.mark.slow
def test_the_tamoxifen_study_reproduces():
    table = f"data.path={data_path('tamoxifen.csv')}"
    source, analyses = configured("experiment=tamoxifen_study", table, "analysis.n_bootstrap=0")
    found = {
        name: analysis.run(analysis.sample(source)).tables for name, analysis in analyses.items()
    }
    assert found["km"]["medians"]["events"].tolist() == [26, 51]
    assert round(found["km"]["tests"]["p_value"][0], 4) == 0.0017

    arms = ("tamoxifen_rt_tam", "tamoxifen_tam")
    nodes = [node["n"] for arm in arms for node in reference("trees")[arm]["values"]]
    assert found["tree"]["nodes"]["n"].tolist() == nodes
    matrices = [reference("markov")[arm]["values"]["P"]["5"][:2] for arm in arms]
    ours = found["markov"]["transition_matrices"].query("time == 5").filter(like="to ")
    assert ours.values.ravel() == pytest.approx(
        [p for matrix in matrices for row in matrix for p in row]
    )

    fits = reference("aft") | reference("cox")
    rt_tam, tam = "tamoxifen_rt_tam_slide_14", "tamoxifen_tam_slide_15"
    for name, slide in {"rt_tam": rt_tam, "tam": tam, "tam_lognormal": tam}.items():
        p_values = found[name]["p_values"].set_index("term")
        for model in p_values.columns[name == "tam_lognormal" :]:
            expected = fits[slide if model == "cox" else f"{slide}_{model}"]["values"]["p"]
            assert p_values[model].values == pytest.approx(
                [expected[n] for n in p_values.index], 1e-4
            )


def test_a_regression_names_the_columns_that_restate_the_outcome(survnets):
    table = pd.read_csv(HARD_INPUTS / "plain.csv")
    table.assign(weeks=table["time"] * 4 + table["marker"]).to_csv("a.csv", index=False)
    printed = survnets("analyze", "analysis=cox", "data.path=a.csv", *QUIET)
    assert "distort every other effect: weeks" in printed


def test_an_analysis_that_takes_rows_for_patients_says_so(survnets):
    table = pd.read_csv(HARD_INPUTS / "plain.csv")
    table.assign(pt=table.index // 2).to_csv("a.csv", index=False)
    options = ["analysis.families=[weibull]", "data.path=a.csv", "data.id=pt"]
    assert "values of pt repeat" in survnets("analyze", "analysis=aft", *options, *QUIET)
