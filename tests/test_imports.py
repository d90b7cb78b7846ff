import subprocess
import sys

import pytest

from survnets.models import CoxPH, DeepSurv, KaplanMeier, RandomSurvivalForest
from tests.support import mixed_table


def loaded_by(code):
    report = "; import sys; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code + report], capture_output=True, check=True)
    return set(run.stdout.decode().split())


def test_help_loads_nothing_heavy():
    modules = loaded_by("from survnets.cli.main import main; main(['train', '--help'])")
    assert not modules & {"torch", "numpy", "pandas", "hydra", "mlflow"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "absent"),
    [
        ([KaplanMeier(), CoxPH(), RandomSurvivalForest(n_estimators=3)], "torch"),
        ([DeepSurv(max_epochs=1)], "pytorch_lightning"),
    ],
)
def test_prediction_loads_only_what_it_needs(tmp_path, models, absent):
    X, y = mixed_table()
    code = "import survnets; X = survnets.simulate(5).X.assign(site='west')"
    for index, model in enumerate(models):
        model.fit(X, y).save(tmp_path / str(index))
        code += f"; survnets.load_model({str(tmp_path / str(index))!r}).predict(X)"
    assert not loaded_by(code) & {absent, "hydra", "mlflow"}
