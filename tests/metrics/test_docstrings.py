import doctest

import pytest

from survnets import make_outcome
from survnets.curves import Curves
from survnets.metrics import brier_score, harrell_c


@pytest.mark.parametrize("public", [make_outcome, Curves, brier_score, harrell_c])
def test_the_examples_in_the_docstrings_hold(public):
    names = {"make_outcome": make_outcome, "Curves": Curves, public.__name__: public}
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(public, globs=names):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0
