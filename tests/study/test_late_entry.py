import numpy as np
import pytest

from survnets import compare, make_outcome, simulate
from survnets.models import CoxPH, KaplanMeier
from survnets.study import HeldOut, evaluate, follow_up_quartiles

MODELS = {"km": KaplanMeier(), "cox": CoxPH()}


def test_follow_up_counts_from_entry():
    entry = np.array([60, 70, 80, 50])
    y = make_outcome(entry + np.array([1, 2, 3, 4]), np.zeros(4), entry=entry)
    assert follow_up_quartiles(y).tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:Kaplan-Meier falls")
def test_one_early_event_does_not_take_a_risk_group_with_it():
    data = simulate(600, 5)
    entry, time, event = np.full(600, 50.0), data.y["time"] + 50, data.y["event"].copy()
    entry[0], time[0], event[0] = 10, 11, True
    result = compare({"cox": CoxPH()}, data.X, make_outcome(time, event, entry=entry), refit=False)
    groups = HeldOut.of(result, "cox").risk_groups([20, 50, 70]).set_index("time")
    assert groups.loc[20, "incidence"].isna().all()
    assert groups.loc[70, "incidence"].mean() == pytest.approx(
        data.curves.risk(20).mean(), abs=0.05
    )


def test_elsewhere_a_model_is_held_to_the_saved_kaplan_meier_not_to_that_cohorts_own():
    home, away = simulate(500), simulate(500, random_state=1)
    slower = make_outcome(4 * away.y["time"], away.y["event"])
    fitted = {name: model.with_settings({}).fit(home.X, home.y) for name, model in MODELS.items()}
    result = evaluate(fitted, away.X, slower)
    assert result.summary()["ibs"].idxmin() == result.recommended() == "cox"
    assert "these very rows" in evaluate({"cox": fitted["cox"]}, away.X, slower).marks["cox"]
