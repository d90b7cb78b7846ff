import tempfile

import pytest

from survnets import SurvnetsError
from survnets.models import DeepHit, DeepSurv, HazardNet
from tests.support import mixed_table

X, Y = mixed_table()


@pytest.mark.parametrize(
    "model",
    [
        DeepSurv(hidden_layer_sizes=[10**9]),
        DeepSurv(hidden_layer_sizes=[8] * 10**4),
        DeepSurv(hidden_layer_sizes=[8000] * 4),
        DeepSurv(n_seeds=10**6),
        DeepSurv(embedding_pieces=10**8),
        DeepHit(n_bins=10**9),
        HazardNet(n_time_terms=10**9),
    ],
)
def test_a_size_that_would_exhaust_the_memory_is_refused_before_the_fit(model):
    with pytest.raises(SurvnetsError, match=r"less than or equal|at most|the limit"):
        model.check()


def test_under_slurm_no_checkpoint_is_taken_from_the_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("someone else's")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_JOB_NAME", "job")
    assert len(DeepSurv(max_epochs=2).fit(X, Y).losses_) == 2
