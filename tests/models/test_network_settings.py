"""Of two settings that bear on one thing, neither is silently ignored."""

import pytest

from survnets import SurvnetsError
from survnets.models import DeepSurv, Search
from survnets.runs.lineup import Lineup
from survnets.tracking.model_params import fixed_settings
from tests.support import mixed_table

X, Y = mixed_table(80)


def test_a_searched_value_outranks_the_trainers():
    def scores(model):
        search = Search(model, {"batch_size": [8, 64]}, strategy="grid", prune=False)
        return search.fit(X, Y).summary()["score"].tolist()

    found = scores(DeepSurv(trainer={"batch_size": 16, "max_epochs": 2}))
    assert found == scores(DeepSurv(max_epochs=2))
    assert found[0] != found[1]


def test_a_clash_with_the_trainer_is_refused():
    with pytest.raises(SurvnetsError, match="max_epochs=2, and its trainer has max_epochs=5"):
        DeepSurv(max_epochs=2, trainer={"max_epochs": 5}).fit(X, Y)
    with pytest.raises(SurvnetsError, match="Search it by that name"):
        Search(DeepSurv(), {"trainer": [{"max_epochs": 2}, {"max_epochs": 3}]}).fit(X, Y)


@pytest.mark.parametrize(
    "entry",
    [
        DeepSurv(trainer={"max_epochs": 5}),
        {"_target_": "survnets.models.DeepSurv", "trainer": {"max_epochs": 5}},
    ],
)
def test_a_models_trainer_outranks_the_runs_and_is_what_is_logged(entry):
    lineup = Lineup.of({"net": entry}, {"max_epochs": 2, "patience": 3}, {}, [])
    logged = fixed_settings(lineup.models["net"])
    assert (logged["max_epochs"], logged["patience"], logged["trainer"]) == (5, 3, None)
