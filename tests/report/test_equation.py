"""The printed equation, read back as a reader would, gives the model's predictions."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from survnets import compare, make_outcome, train, write_report
from survnets.data import Source
from survnets.models import CoxPH, FineGray
from tests.support import formula_reference

pytestmark = pytest.mark.usefixtures("no_figures")

GBSG = formula_reference()[1].drop(columns="fold")
GBSG["age"] = GBSG["age"].mask(GBSG.index % 11 == 0)
X, TIMES = GBSG.drop(columns=["time", "event"]), [365, 1825]
CUBE = r"(\+|-|\[) ?(?:([\d.]+) x )?max\(\S+ - ([\d.]+), 0\)³"


def section_of(page):
    text = re.search('<section id="equation">.*?</section>', page.read_text(), re.DOTALL)[0]
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "x")


def tables_of(section):
    """The body of each table, as rows of cells."""
    return [
        [
            [html.unescape(cell) for cell in re.findall("<td[^>]*>(.*?)</td>", row)]
            for row in re.findall("<tr.*?</tr>", body, re.DOTALL)
        ]
        for body in re.findall("<tbody>(.*?)</tbody>", section, re.DOTALL)
    ]


def scores_by_hand(section, table):
    """As (rows, causes)."""
    terms, _, columns = tables_of(section)
    factors = {"(constant)": 1.0}
    for column, levels, fill in columns:
        factors[f"missing({column})"] = table[column].isna()
        if levels == "a number":
            factors[column] = table[column].fillna(float(fill))
            factors[f"log({column})"] = np.log(factors[column].where(factors[column] > 0))
        else:
            cells = table[column].fillna(fill)
            factors |= {f"{column} = {level}": cells == level for level in levels.split(", ")}
    splines = re.findall(r"([\w()]+)('+) = (\[.*?\]) / ([\d.]+)", html.unescape(section))
    for name, primes, text, divisor in splines:
        cubes = [
            (-1 if sign == "-" else 1)
            * float(factor or 1)
            * (factors[name] - float(knot)).clip(0) ** 3
            for sign, factor, knot in re.findall(CUBE, text)
        ]
        factors[name + primes] = sum(cubes) / float(divisor)
    scores = np.zeros((len(table), len(terms[0]) - 1))
    for term, *coefficients in terms:
        value = np.prod([factors[name] * np.ones(len(table)) for name in term.split(" x ")], axis=0)
        scores += np.outer(value, np.array(coefficients, float))
    return scores


def test_it_gives_the_numbers_of_predict(tmp_path):
    GBSG.to_csv(tmp_path / "gbsg.csv", index=False)
    formula = "rcs(age, 4) * hormone_therapy + rcs(log(positive_nodes), 3) + strata(grade)"
    options = {"cv": 2, "times": TIMES, "tracking": False, "n_jobs": 1, "output": tmp_path / "run"}
    run = train({"cox": CoxPH(formula=formula)}, Source(path=tmp_path / "gbsg.csv"), **options)
    section = section_of(tmp_path / "run" / "report.html")
    baselines = {stratum: cells for stratum, *cells in tables_of(section)[1]}
    baseline = np.array([baselines[f"grade = {grade}"] for grade in X["grade"]], float)
    predicted = run.predict(X)[["survival_365", "survival_1825"]]
    np.testing.assert_allclose(baseline ** np.exp(scores_by_hand(section, X)), predicted, atol=1e-4)


@pytest.mark.parametrize("model", [CoxPH(), CoxPH(alpha=5), FineGray(cause=2)], ids=repr)
def test_so_it_does_for_all_columns_and_competing_risks(model, tmp_path):
    y = make_outcome(GBSG.time, GBSG.event, cause=GBSG.event * (1 + GBSG.index % 2))
    result = compare({"cox": model}, X, y, cv=2, times=TIMES)
    section = section_of(write_report(result, tmp_path))
    baselines = np.array([cells[2:] for cells in tables_of(section)[1]], float)
    by_hand = np.prod(baselines ** np.exp(scores_by_hand(section, X))[:, :, None], axis=1)
    incidence = result.models["cox"].predict_curves(X).incidence(TIMES).sum(axis=1)
    np.testing.assert_allclose(1 - by_hand, incidence, atol=1e-4)


def test_it_names_no_rare_level_or_stratum(tmp_path):
    table = X.assign(
        site=np.where(X.index % 80 == 0, "Tiny site", "large"),
        ward=np.where(X.index % 80 == 1, "Tiny ward", np.where(X.index % 2, "left", "right")),
    )
    models = {"cox": CoxPH(formula="age + ward + strata(site)", alpha=1)}
    result = compare(models, table, make_outcome(GBSG.time, GBSG.event), cv=2)
    section = section_of(write_report(result, tmp_path))
    files = [
        pd.read_csv(tmp_path / f"tables/{name}.csv") for name in ("equation", "baseline_survival")
    ]
    assert "Tiny" not in section + "".join(file.to_csv() for file in files)
    assert "ward = right" in section
    assert "fewer than 10 patients are left out" in section
