"""Of two settings that bear on one thing, neither is silently ignored."""

from functools import partial

import pytest
import torch

from survnets import SurvnetsError, read_table
from survnets.models import CoxNet, DeepSurv, Search
from survnets.runs.lineup import Lineup
from survnets.tracking.model_params import fixed_settings
from tests.networks import write_patients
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


@pytest.mark.parametrize("strategy", ["grid", "random"])
@pytest.mark.parametrize(
    ("settings", "fixed"),
    [
        ({"optimizer": torch.optim.SGD}, set()),
        ({"optimizer": partial(torch.optim.SGD, lr=0.05)}, {"learning_rate"}),
        ({"optimizer": {"_target_": "torch.optim.SGD", "weight_decay": 0}}, {"weight_decay"}),
        ({"optimizer": lambda groups: torch.optim.SGD(groups)}, {"learning_rate", "weight_decay"}),
        ({"start_from": "saved"}, {"hidden_layer_sizes", "dropout"}),
    ],
)
def test_what_another_setting_fixes_leaves_the_shipped_search(strategy, settings, fixed):
    whole = Search(DeepSurv(), strategy=strategy).shipped_space()
    left = Search(DeepSurv(**settings), strategy=strategy).shipped_space()
    assert whole.keys() - left.keys() == fixed


def test_a_fine_tuned_model_is_searched(tmp_path):
    DeepSurv(max_epochs=1).fit(X, Y).save(tmp_path / "m")
    search = Search(DeepSurv(start_from=tmp_path / "m", max_epochs=1), n_trials=2).fit(X, Y)
    assert search.summary()["error"].tolist() == ["", ""]


def test_the_rates_of_searched_optimizers_are_not_overridden():
    optimizers = [partial(torch.optim.SGD, lr=0.1), partial(torch.optim.Adam, lr=0.01)]
    search = {"strategy": "grid", "space": {"net": {"optimizer": optimizers}}}
    space = Lineup.of({"net": DeepSurv()}, {"random_state": 0}, search, []).models["net"].space
    assert set(space) == {"hidden_layer_sizes", "dropout", "weight_decay", "optimizer"}


def test_fine_tuning_refuses_images_of_another_size(tmp_path):
    path, _ = write_patients(tmp_path, 40)
    read = partial(read_table, path, inputs={"scan": "image"}, features=["scan", "age"])
    DeepSurv(max_epochs=1).fit(*read(image_size=8)).save(tmp_path / "m")
    tuned = DeepSurv(start_from=tmp_path / "m", max_epochs=1)

    with pytest.raises(SurvnetsError, match=r"read at 32 x 32.*image_size=\[8,8\]"):
        tuned.fit(*read(image_size=32))
    assert tuned.fit(*read(image_size=[8, 8])).best_epoch_ == 1


def test_a_misspelt_unpenalised_column_is_reported_as_such():
    with pytest.raises(SurvnetsError, match="feature for unpenalised called 'sitee'"):
        CoxNet(unpenalised=["sitee"]).fit(X, Y)
