"""What is settled once for a table: its columns' ranges, its baselines, and its coarse times."""

import warnings

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, compare, make_outcome, read_table
from survnets.data import Cohort, load_example
from survnets.data.design import Design
from survnets.data.schema import Schema
from survnets.models import CoxPH
from tests.support import data_path


def test_a_bare_model_refuses_another_unit_unless_it_is_kept():
    X, y = load_example("gbsg2")
    model, in_days = CoxPH().fit(X, y), X.assign(age=X["age"] * 365.25)

    for rows in (in_days, in_days[:1]):
        with pytest.raises(SurvnetsError, match="column 'age' ran from 21 to 80"):
            model.predict_curves(rows)
    assert len(model.predict(in_days, keep=["age"])) == len(X)


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_single_patients_from_long_tailed_columns_pass():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.8, (400, 60))).add_prefix("gene")
    schema = Schema.of(X[:300])

    n_refused = 0
    for row in range(300, 400):
        try:
            schema.check(X[row : row + 1])
        except SurvnetsError:
            n_refused += 1
    assert n_refused <= 1


def test_no_fold_refuses_an_outlier():
    X, y = load_example("veteran")
    X = X.assign(dose=np.append(1e6, np.random.default_rng(0).random(len(X) - 1)))
    folds = np.append(0, 1 + np.arange(len(X) - 1) % 2)

    with warnings.catch_warnings(action="ignore"):
        comparison = compare({"cox": CoxPH()}, X, y, cv=folds)
    assert not comparison.failures


@pytest.mark.parametrize("through_a_file", [False, True])
def test_models_and_formulas_take_the_declared_baseline(tmp_path, through_a_file):
    X, y = load_example("gbsg2")
    table = pd.DataFrame({"time": y["time"], "event": y["event"]})
    table["grade"] = pd.Categorical(X["tgrade"], ["III", "I", "II"])
    table.to_parquet(tmp_path / "table.parquet")
    X, y = read_table(tmp_path / "table.parquet" if through_a_file else table)

    assert list(CoxPH().fit(X, y).coef_.index) == ["grade=I", "grade=II"]
    assert Design.learn("grade", X).names == ["gradeI", "gradeII"]


def test_a_part_of_a_table_keeps_its_verdict_on_coarse_times():
    time = np.append(np.ones(5), np.arange(2, 60))  # five tied events, the fewest that count
    cohort = Cohort.of(pd.DataFrame({"x": time}), make_outcome(time, np.ones(len(time))))

    assert cohort.has_coarse_times
    assert cohort.take(np.arange(2, len(time))).has_coarse_times


def test_myeloma_is_coarse_in_every_fold_as_in_the_final_fit():
    seen = []

    class Witness(CoxPH):
        def _fit(self, cohort):
            seen.append(cohort.has_coarse_times)
            super()._fit(cohort)

    X, y = read_table(data_path("myeloma.csv"))
    with warnings.catch_warnings(action="ignore"):
        compare({"cox": Witness()}, X, y)
    assert seen == [True] * 6


@pytest.mark.parametrize("code", [-1, -9, -99])
def test_one_patient_with_a_negative_code_is_refused(code):
    X, y = load_example("gbsg2")
    with pytest.raises(SurvnetsError, match=f"progrec.*{code}.*stands for a gap"):
        CoxPH().fit(X, y).predict(X[:1].assign(progrec=code))


def test_one_patient_with_a_zero_where_none_was_draws_a_warning():
    X, y = load_example("gbsg2")
    with pytest.warns(UserWarning, match="far outside.*age"):
        CoxPH().fit(X, y).predict(X[:1].assign(age=0))


def test_a_measurement_that_happens_to_be_minus_one_passes():
    schema = Schema.of(pd.DataFrame({"gene": np.linspace(0.12, 6.34, 50)}))
    with pytest.warns(UserWarning, match="far outside"):
        schema.check(pd.DataFrame({"gene": [-1.0]}))
