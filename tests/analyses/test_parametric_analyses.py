"""The analyses that fit distributions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survnets import SurvnetsError
from survnets.analyses.aft import AftAnalysis
from survnets.analyses.cure import CureAnalysis
from survnets.analyses.distributions import DistributionsAnalysis
from survnets.analyses.mixture import MixtureAnalysis
from survnets.analyses.recovery import RecoveryAnalysis
from survnets.cli.main import main
from survnets.data.source import Source
from tests.support import HARD_INPUTS, data_path, reference


def run(analysis, path, **source):
    return analysis.check().run(analysis.sample(Source(path=str(path), **source)))


def analyze(folder, *arguments):
    main(["analyze", "tracking=none", f"output={folder}", *arguments])


@pytest.mark.slow
def test_the_lognormal_study(tmp_path):
    quick = ["analysis.distributions.families=[weibull,frechet]", "analysis.n_bootstrap=19"]
    analyze(
        tmp_path / "run",
        "experiment=lognormal_study",
        f"data.path={data_path('myeloma.csv')}",
        *quick,
    )
    results = json.loads((tmp_path / "run/distributions/results.json").read_text())
    fitted = [row["estimate"] for row in results["best_parameters"][:3]]
    assert fitted == pytest.approx([2.66658, 1.11402, -0.08266], abs=1e-5)
    assert results["event_times"][0]["skewness"] == pytest.approx(1.414, abs=1e-3)
    assert (tmp_path / "run/with_censored/figures/functions.png").exists()


@pytest.mark.slow
def test_the_mixture_study(tmp_path):
    quick = ["analysis.n_samples=10", "analysis.mixture.n_starts=16"]
    analyze(
        tmp_path / "run", "experiment=mixture_study", f"data.path={data_path('aml.csv')}", *quick
    )
    aic = pd.read_csv(tmp_path / "run/mixture/comparison.csv", index_col="family")["aic"]
    assert aic.idxmin() == "loglogistic"
    assert aic[["gamma+gamma", "loglogistic+gamma"]].tolist() == pytest.approx(
        [173.56, 168.22], abs=0.01
    )
    members = pd.read_csv(tmp_path / "run/mixture/memberships.csv")
    assert members.filter(like="loglogistic").sum(axis=1).tolist() == pytest.approx([1] * 23)
    assert "memberships" not in json.loads((tmp_path / "run/mixture/results.json").read_text())
    assert len(pd.read_csv(tmp_path / "run/loglogistic_gamma_recovery/estimates.csv")) == 10


def test_distributions_by_group_on_paper():
    path = data_path("aml.csv")
    findings = run(DistributionsAnalysis(families="exponential", n_bootstrap=9, by="group"), path)
    sums = pd.read_csv(path).groupby("group")[["time", "event"]].sum()
    means = sums["time"] / sums["event"]
    moments = findings.tables["moments"]
    assert moments["sd"].tolist() == pytest.approx(means.tolist())
    assert moments["upper_95"].tolist() == pytest.approx(stats.expon.ppf(0.975, scale=means))
    statistic = 2 * (sums["event"] * np.log(sums["time"].sum() / sums["event"].sum() / means)).sum()
    assert findings.tables["likelihood_ratio_tests"]["statistic"].item() == pytest.approx(statistic)
    survival = findings.tables["survival"]
    expected = np.exp(-survival["time"] / survival["group"].map(means))
    assert survival["exponential"].tolist() == pytest.approx(expected.tolist())


def test_intervals_are_ranked_by_aic_alone(tmp_path):
    table = pd.read_csv(HARD_INPUTS / "plain.csv").query("event == 1")
    table.assign(upper=table["time"] + 2).to_csv(tmp_path / "d.csv", index=False)
    findings = run(
        DistributionsAnalysis(families=["weibull", "normal"]), tmp_path / "d.csv", upper="upper"
    )
    assert findings.tables["best_fits"].columns.tolist() == ["distribution", "aic"]
    assert any("no tests of fit" in note for note in findings.notes)


def test_aft_tables_equal_rs():
    values = {
        name: reference("aft")[f"veteran_{name}"]["values"] for name in ("exponential", "weibull")
    }
    analysis = AftAnalysis(families=list(values), formula="treatment + cell_type + karnofsky + age")
    tables = run(analysis, data_path("veteran.csv")).tables
    p_values = tables["p_values"].set_index("term")["weibull"].to_dict()
    assert len(p_values) == 6
    assert p_values == pytest.approx(
        {name: values["weibull"]["p"][name] for name in p_values}, rel=1e-4
    )
    test = tables["likelihood_ratio_tests"].set_index("against").loc["exponential"]
    gain = values["weibull"]["loglik"] - values["exponential"]["loglik"]
    assert test["statistic"] == pytest.approx(2 * gain)


def test_aft_gives_a_formula_to_the_families_that_have_its_parameter():
    analysis = AftAnalysis(
        families=["weibull", "lognormal"], formula="age", covariates={"shape": "treated"}
    )
    terms = (
        run(analysis, HARD_INPUTS / "plain.csv").tables["coefficients"].groupby("family")["term"]
    )
    assert terms.agg(list).to_dict() == {
        "weibull": ["scale", "age", "shape", "shape(treated)"],
        "lognormal": ["mu", "age", "sigma"],
    }


def test_cure_says_which_families_identify_the_fraction():
    analysis = CureAnalysis(families=["rayleigh", "weibull"], where="arm == RT+Tam")
    findings = run(analysis, data_path("tamoxifen.csv"), time="relapse_time", event="relapse")
    cured = findings.tables["comparison"].set_index("family")["cured"]
    expected = reference("cure")["tamoxifen_rt_tam_rayleigh"]["values"]["cured_fraction"]
    assert cured["rayleigh"] == pytest.approx(expected, abs=1e-4)
    assert np.isnan(cured["weibull"])
    assert "do not identify the cured fraction under weibull" in findings.notes[0]


def test_cure_with_covariates_in_both_parts(tmp_path):
    """Long after the last event, 2 of 10 remain in one arm and 5 of 10 in the other."""
    time = [*range(1, 9), 900, 900, *range(2, 12, 2), *[900] * 5]
    table = pd.DataFrame({"time": time, "arm": np.repeat(["a", "b"], 10)})
    table.assign(event=(table["time"] < 900) * 1).to_csv(tmp_path / "d.csv", index=False)
    analysis = CureAnalysis(families="exponential", formula="arm", cure_formula="arm")
    ratios = run(analysis, tmp_path / "d.csv").tables["best_model"].set_index("term")["ratio"]
    assert ratios[["armb", "cure(armb)"]].tolist() == pytest.approx([6 / 4.5, 4])


def test_recovery_has_the_errors_that_theory_gives():
    """A normal sample's mean is unbiased, and the MLE of its SD is low by about 3 / (4 n)."""
    analysis = RecoveryAnalysis(
        family="lognormal", truth={"mu": 1, "sigma": 2}, n_rows=10, n_samples=2000
    )
    table = run(analysis, None).tables["recovery"].set_index("parameter")
    bias = [0, 2 * stats.chi(9).mean() / np.sqrt(10) - 2]
    assert (abs(table["bias"] - bias) < 3 * table["bias_se"]).all()
    assert table["mse"]["mu"] == pytest.approx(0.4, rel=0.1)
    assert table["rmse"]["mu"] == pytest.approx(0.4**0.5, rel=0.05)


def test_recovery_of_a_censored_mixture_given_in_any_order():
    truth = {"scale_1": 20, "scale_2": 1, "weight_1": 0.7}
    analysis = RecoveryAnalysis(
        family="rayleigh+rayleigh", truth=truth, n_samples=40, censoring=0.25
    )
    findings = run(analysis, None)
    table = findings.tables["recovery"]
    assert table["true"].tolist() == pytest.approx([1, 20, 0.3])
    assert (abs(table["bias"]) < 3 * table["bias_se"]).all()
    assert any(f"{share}% censored" in findings.notes[0] for share in (24, 25, 26))


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (DistributionsAnalysis(families="frechett"), "Did you mean 'frechet'"),
        (DistributionsAnalysis(families="half_norml"), "Did you mean 'half_normal'"),
        (MixtureAnalysis(mixtures="gamma"), "gamma is no mixture"),
        (AftAnalysis(covariates={"shap": "age"}), "Did you mean 'shape'"),
        (RecoveryAnalysis(family="weibull"), "parameters of weibull are scale, shape"),
    ],
)
def test_mistakes_are_named(analysis, message):
    with pytest.raises(SurvnetsError, match=message):
        run(analysis, HARD_INPUTS / "plain.csv")
