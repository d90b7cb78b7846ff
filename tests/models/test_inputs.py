"""Images, arrays, bags and texts beside the table."""

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.stats import spearmanr
from torch import nn

from survnets import SurvnetsError, SurvnetsWarning, load_model, read_table
from survnets.data import read_features
from survnets.io.media import image_shape, read_array
from survnets.models import CoxPH, DeepHit, DeepSurv
from survnets.nn import examples
from tests.networks import MeanPool, Tiny, write_patients

KINDS = {"scan": "image", "ecg": "array", "slide": "bag", "note": "text"}


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    return write_patients(tmp_path_factory.mktemp("patients"))


def read(path, *names, **options):
    inputs = {name: KINDS[name] for name in names}
    return read_table(path, inputs=inputs, features=["age", *names], **options)


@pytest.mark.parametrize("name", ["scan", "ecg", "slide"])
def test_each_built_in_backbone_finds_the_severity_in_new_patients(patients, tmp_path, name):
    model = DeepSurv(max_epochs=60).fit(*read(patients[0], name))
    model.save(tmp_path / "m")
    path, severity = write_patients(tmp_path / "new", 40, seed=1)
    risk = load_model(tmp_path / "m").predict(read(path, name)[0])
    assert spearmanr(risk, severity).statistic > 0.75


def test_attention_has_a_weight_for_each_instance_and_ignores_padding(patients):
    X, y = read(patients[0], "slide")
    model = DeepSurv(max_epochs=3).fit(X, y)
    weights = model.attention(X[:9])
    assert [len(bag) for bag in weights] == [len(cell.read()) for cell in X["slide"][:9]]
    assert [bag.sum() for bag in weights] == pytest.approx([1] * 9)
    alone = [model.predict(X[row : row + 1])[0] for row in range(9)]
    assert alone == pytest.approx(model.predict(X[:9]), rel=1e-5)


class Lengths(nn.Module):
    def forward(self, texts):
        return torch.tensor([[len(text) / 30] for text in texts])


def test_several_inputs_are_joined_and_a_patient_may_lack_any(patients):
    X, y = read(patients[0], *KINDS)
    X.loc[:29, "scan"], X.loc[5, ["slide", "note"]] = None, None
    backbones = {"scan": Tiny(), "slide": MeanPool(), "note": Lengths()}
    model = DeepHit(backbone=backbones, max_epochs=2, micro_batch_size=7).fit(X, y)

    embedding = model.embed(X)
    assert embedding.shape == (120, 3 + 32 + 3 + 1 + 1)
    assert embedding[:5, -2] == pytest.approx([len(str(note)) / 30 for note in X["note"][:5]])
    assert embedding[5, -2] == pytest.approx(np.delete(embedding[:, -2], 5).mean(), abs=0.02)
    assert np.isfinite(model.predict(X[5:6])).all()


def test_other_models_use_the_table_alone_and_text_needs_a_backbone(patients):
    X, y = read(patients[0], "scan", "note")
    assert list(CoxPH().fit(X, y).coef_.index) == ["age"]
    with pytest.raises(SurvnetsError, match=r"data\.embed\.note="):
        DeepSurv().fit(X, y)


def test_augmentation_changes_training_rows_only_and_never_the_cache(patients):
    X, y = read(patients[0], "scan")
    seen = []

    def darken(image):
        seen.append(image.mean().item())
        return image.zero_()

    model = DeepSurv(backbone=Tiny(), augment={"scan": darken}, max_epochs=2).fit(X, y)
    assert len(seen) == 2 * 96
    assert min(seen) > 0
    assert np.ptp(model.embed(X)[:, :3], axis=0).max() > 0


def test_files_too_large_to_hold_and_workers_give_the_same_fit(patients, monkeypatch):
    X, y = read(patients[0], "slide")
    settings = {"backbone": MeanPool(), "max_epochs": 2}
    expected = DeepSurv(**settings).fit(X, y).predict(X)
    monkeypatch.setattr(examples, "_CACHE_BYTES", 0)
    monkeypatch.setattr(examples, "_MICRO_BATCH_BYTES", 500)
    monkeypatch.setattr(examples, "_cache", {})

    assert DeepSurv(**settings, num_workers=1).fit(X, y).predict(X) == pytest.approx(
        expected, rel=1e-4
    )
    assert not examples._cache


def test_images_of_any_size_and_depth_run_from_0_to_1(tmp_path):
    Image.new("RGB", (30, 9), (255, 0, 51)).save(tmp_path / "a.png")
    Image.fromarray(np.full((5, 5), 13107, np.uint16)).save(tmp_path / "b.tif")
    (tmp_path / "t.csv").write_text("scan,time,event\na.png,1,1\n.\\b.tif,2,1\n,3,0\n")
    X, _ = read_table(tmp_path / "t.csv", inputs={"scan": "image"}, image_size=[4, 6])

    colours = [np.ones((3, 4, 6)) * np.reshape(rgb, (-1, 1, 1)) for rgb in ([1, 0, 0.2], [0.2])]
    np.testing.assert_allclose([cell.read() for cell in X["scan"][:2]], colours, atol=1e-6)
    assert X["scan"].isna().tolist() == [False, False, True]


def test_bags_are_read_from_torch_and_hdf5(tmp_path):
    bag = np.arange(6.0).reshape(3, 2)
    torch.save(torch.tensor(bag).half(), tmp_path / "a.pt")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["coords"], file["feats"] = np.zeros((3, 2)), bag
    for name in ("a.pt", "a.h5"):
        np.testing.assert_array_equal(read_array(tmp_path / name), bag)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scan", None, "'odd' in row 3.*there is no file"),
        ("scan", b"\x89PNG\r\n", "'odd' in row 3.*cannot identify"),
        ("ecg", np.zeros((2, 63)), r"the shape \(2, 64\), but row 3 has \(2, 63\)"),
        ("ecg", np.full((2, 64), np.nan), "row 3.*missing or infinite"),
        ("ecg", np.array([{}]), "row 3.*allow_pickle"),
        ("ecg", np.full((2, 64), 1j), "row 3.*complex"),
        ("ecg", b"1,2,3", r"row 3.*no \.npy"),
        ("slide", np.zeros((4, 6)), r"the width \(5,\), but row 3"),
        ("slide", np.zeros((0, 5)), "row 3.*empty"),
        ("slide", np.zeros(5), r"row 3.*\(instances, width\)"),
    ],
)
def test_a_bad_file_is_refused_by_row(tmp_path, name, content, message):
    path, _ = write_patients(tmp_path, 6)
    if content is not None:
        with (tmp_path / "odd").open("wb") as file:
            file.write(content) if isinstance(content, bytes) else np.save(file, content)
    table = pd.read_csv(path)
    table.loc[2, name] = "odd"
    table.to_csv(path, index=False)
    with pytest.raises(SurvnetsError, match=message):
        read(path, name)


def test_one_file_under_two_patients_is_refused(tmp_path):
    path, _ = write_patients(tmp_path, 6)
    path.write_text(path.read_text().replace("Scan 4.png", "./Scan 1.png"))
    with pytest.raises(SurvnetsError, match=r"Scan 1\.png to several patients, in row 2, 5"):
        read(path, "scan")


def test_paths_that_are_not_declared_name_the_key(patients):
    with pytest.warns(SurvnetsWarning, match=r"scan \(paths.*data\.inputs"):
        read_table(patients[0])


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["32-true", "16-mixed"])
def test_a_gpu_trains_what_the_cpu_does(patients, precision):
    X, y = read(patients[0], "scan", "slide")
    settings = {"backbone": {"scan": Tiny(), "slide": MeanPool()}, "max_epochs": 3}
    on_cpu = DeepSurv(**settings, accelerator="cpu").fit(X, y)
    on_gpu = DeepSurv(
        **settings, accelerator="gpu", micro_batch_size=8, trainer={"precision": precision}
    ).fit(X, y)
    np.testing.assert_allclose(on_gpu.losses_, on_cpu.losses_, rtol=0.01)


@pytest.mark.parametrize("pixels", [np.float32("nan"), np.float32(2000), np.int32(-1000)])
def test_an_image_that_would_not_run_from_0_to_1_is_refused(tmp_path, pixels):
    Image.fromarray(np.full((4, 4), pixels)).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="missing or not from 0 to"):
        image_shape(tmp_path / "a.tif")


def test_a_stack_of_slices_is_refused_and_a_pyramid_gives_its_base(tmp_path):
    for name, side in [("stack.tif", 8), ("pyramid.tif", 4)]:
        second = Image.new("L", (side, side))
        Image.new("L", (8, 8)).save(tmp_path / name, save_all=True, append_images=[second])
    assert image_shape(tmp_path / "pyramid.tif") == (1, 8, 8)
    with pytest.raises(ValueError, match="several pictures"):
        image_shape(tmp_path / "stack.tif")


@pytest.mark.parametrize("content", [[torch.zeros(2)], nn.Linear(1, 1)])
def test_a_torch_file_must_hold_a_tensor(tmp_path, content):
    torch.save(content, tmp_path / "a.pt")
    with pytest.raises(ValueError, match="must hold a tensor"):
        read_array(tmp_path / "a.pt")


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        (lambda image: None, "returns a NoneType"),
        (lambda image: image[:, :8], r"takes the shape \(1, 12, 12\), and gets \(1, 8, 12\)"),
        (lambda image: image[:, : torch.randint(4, 12, ())], "every row the same shape"),
    ],
)
def test_a_faulty_augmentation_is_named(patients, augment, message):
    with pytest.raises(SurvnetsError, match=message):
        DeepSurv(augment=augment, max_epochs=1).fit(*read(patients[0], "scan"))


def test_an_augmentation_may_return_an_array(patients):
    X, y = read(patients[0], "scan")
    flips = [lambda image: image.flip(-1), lambda image: image.numpy()[..., ::-1]]
    by_torch, by_numpy = (DeepSurv(augment=flip, max_epochs=1).fit(X, y) for flip in flips)
    np.testing.assert_array_equal(by_numpy.predict(X), by_torch.predict(X))


def test_batch_normalisation_copes_where_one_row_of_a_batch_has_the_input(patients):
    X, y = read(patients[0], "scan")
    X.loc[X.index[8:], "scan"] = None
    backbone = nn.Sequential(Tiny(), nn.BatchNorm1d(3))
    model = DeepSurv(backbone=backbone, batch_size=16, max_epochs=3).fit(X, y)
    assert np.isfinite(model.predict(X)).all()
    assert model.embed(X[:0]).shape == (0, 4)
    with pytest.raises(SurvnetsError, match="also needs scan"):
        model.modules_[0](torch.zeros(2, 1))


def test_one_module_for_two_inputs_stays_one(patients, tmp_path):
    X, y = read(patients[0], "scan")
    X["again"], shared = X["scan"], Tiny()
    tied = {"scan": shared, "again": shared}
    trained = DeepSurv(backbone=tied, max_epochs=2).fit(X, y).backbone_
    assert trained["scan"] is trained["again"]

    apart = DeepSurv(backbone={"scan": Tiny(), "again": Tiny()}, max_epochs=1).fit(X, y)
    apart.save(tmp_path / "apart")
    with pytest.raises(SurvnetsError, match="trained apart"):
        load_model(tmp_path / "apart", backbone=tied)


def test_new_patients_files_are_never_sought_in_the_working_folder(tmp_path, monkeypatch):
    here, _ = write_patients(tmp_path / "here", 30, seed=0)
    there, _ = write_patients(tmp_path / "there", 30, seed=1)
    keys = {"inputs": {"scan": "image"}, "features": ["scan"]}
    model = DeepSurv(max_epochs=2).fit(*read_table(here, **keys))
    monkeypatch.chdir(here.parent)  # whose files have the same names

    found = model.predict(read_features(there, inputs=keys["inputs"]))

    np.testing.assert_array_equal(found, model.predict(read_table(there, **keys)[0]))
    with pytest.raises(SurvnetsError, match="folder is not known"):
        model.predict(read_features(there))
