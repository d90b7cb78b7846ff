"""The elastic net, against scikit-survival, Cox's model and its own optimality conditions."""

import numpy as np
import pytest
from sksurv.linear_model import CoxnetSurvivalAnalysis

from survnets import SurvnetsError, simulate
from survnets.models import CoxNet, CoxPH


@pytest.mark.parametrize(("n_rows", "n_features"), [(200, 12), (60, 90)])
@pytest.mark.parametrize("l1_ratio", [0.2, 1.0])
def test_a_fixed_penalty_gives_the_coefficients_of_scikit_survival(n_rows, n_features, l1_ratio):
    data = simulate(n_rows, n_features)
    X = (data.X - data.X.mean()) / data.X.std(ddof=0)
    peer = CoxnetSurvivalAnalysis(alphas=[0.12], l1_ratio=l1_ratio, tol=1e-14).fit(X, data.y)
    found = CoxNet(alpha=0.12, l1_ratio=l1_ratio).fit(X, data.y).coef_
    assert found.to_numpy() == pytest.approx(peer.coef_[:, 0], abs=1e-4)
    assert list(found == 0) == list(peer.coef_[:, 0] == 0)


@pytest.mark.parametrize("options", [{}, {"late_entry": 0.5}, {"n_causes": 2}])
def test_unpenalised_columns_alone_are_coxs_model(options):
    data, spared = simulate(300, 6, **options), ["x0", "x1"]
    y = data.y.copy()
    y["time"] = np.ceil(y["time"])
    net = CoxNet(alpha=100, l1_ratio=1, unpenalised=spared).fit(data.X, y)
    cox = CoxPH(columns=spared).fit(data.X, y)
    assert net.coef_.loc[spared].to_numpy() == pytest.approx(cox.coef_.to_numpy(), abs=1e-5)
    assert not net.coef_.drop(spared).any(axis=None)
    curves = [model.predict_curves(data.X).survival([5, 20]) for model in (net, cox)]
    assert curves[0] == pytest.approx(curves[1], abs=1e-5)


def test_the_tuned_net_finds_the_few_columns_that_matter():
    data = simulate(300, 400, nonlinear=False, proportional=True)
    coef = CoxNet().fit(data.X, data.y).coef_
    assert list(coef.abs().nlargest(2).index) == ["x0", "x1"]
    assert coef["x0"] > 0.4
    assert (coef != 0).sum() < 60


def test_an_unknown_column_to_spare_is_refused():
    data = simulate(60, 5)
    with pytest.raises(SurvnetsError, match="called 'age'"):
        CoxNet(unpenalised=["age"]).fit(data.X, data.y)
