import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.data.design import Design
from survnets.data.formula import named_columns

TABLE = pd.DataFrame(
    {"a": np.arange(1.0, 13), "b": [*"xyz"] * 4, "c": [*"ppppppqqqqqq"], "e": [2, 10] * 6}
)


# From R: colnames(model.matrix(~ formula, table)), without the intercept.
@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("a*b*c", "a by bz cq a:by a:bz a:cq by:cq bz:cq a:by:cq a:bz:cq"),
        ("b:a", "bx:a by:a bz:a"),
        ("c:b + a", "a cp:bx cq:bx cp:by cq:by cp:bz cq:bz"),
        ("b + a:b", "by bz bx:a by:a bz:a"),
        ("b/c", "by bz bx:cq by:cq bz:cq"),
        ("(a+b+c)^2 - a:b", "a by bz cq a:cq by:cq bz:cq"),
        ("~ c + a:c + b:a + a", "cq a cq:a a:by a:bz"),
        ("factor(e)*log(a)+I(a^2)", "factor(e)10 log(a) I(a^2) factor(e)10:log(a)"),
        ("b*c-b", "cq by:cp bz:cp by:cq bz:cq"),
        (". - e", "a by bz cq"),
        (None, "a by bz cq e"),
        ("1", ""),
    ],
)
def test_columns_are_named_and_coded_as_in_r(formula, names):
    design = Design.learn(formula, TABLE)
    assert design.names == names.split()
    assert design.matrix(TABLE).shape == (12, len(design.names))


def test_values_and_a_chosen_baseline():
    design = Design.learn("C(b, ref=y) + log(a + 1):c + I(a >= 2)", TABLE)
    assert design.names == ["C(b)x", "C(b)z", "I(a>=2)", "log(a+1):cp", "log(a+1):cq"]
    expected = [[1, 0, 0, np.log(2), 0], [0, 1, 1, 0, np.log(10)]]
    np.testing.assert_allclose(design.matrix(TABLE.iloc[[0, 8], ::-1]), expected)


@pytest.mark.parametrize(
    "name", ["lambda", "size (mm)", "âge", "a-b", "x[1]", "exit(1)", "1st", "a b", "v0", "er%"]
)
@pytest.mark.parametrize("quote", ["`", ""])
def test_any_column_name_works(name, quote):
    table = TABLE.assign(**{name: TABLE["a"] ** 2})
    design = Design.learn(f"{quote}{name}{quote} + sqrt({quote}{name}{quote}) + a", table)
    assert design.names == [name, f"sqrt({name})", "a"]
    np.testing.assert_allclose(design.matrix(table)[2], [9, 3, 3])


def test_gaps_are_found_and_levels_come_from_complete_rows():
    table = TABLE.assign(a=TABLE["a"].mask(TABLE["b"] == "x"))
    design = Design.learn("a + b", table)
    assert design.names == ["a", "bz"]
    assert design.complete_rows(table).tolist() == [False, True, True] * 4


def test_the_columns_that_a_formula_names():
    assert named_columns("log(a):b + strata(c)", list(TABLE)) == ["a", "b", "c"]
    assert named_columns(". - a", list(TABLE)) is named_columns(None, list(TABLE)) is None


def test_strata_give_codes_and_no_columns():
    design = Design.learn("a + strata(b, c)", TABLE, strata=True)
    assert design.names == ["a"]
    assert design.strata(TABLE).tolist() == [0, 2, 4, 0, 2, 4, 1, 3, 5, 1, 3, 5]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + bb", "no column 'bb'. Did you mean 'b'"),
        ("print(a)", "no transform 'print'"),
        ("{a + 1}", "Cannot read"),
        ("log(exp(a))", "Cannot read|no column"),
        ("e ~ a", "predictors only"),
        ("a - 1", "Cannot read"),
        ("a +", "Cannot read"),
        ("log(b)", "holds text"),
        ("log(a - 1)", "no finite value for 1 rows"),
        ("C(b, ref=w)", "no b called 'w'"),
        ("a + strata(b)", "Only a Cox model"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(SurvnetsError, match=message):
        Design.learn(formula, TABLE).matrix(TABLE)
