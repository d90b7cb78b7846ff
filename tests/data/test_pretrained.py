"""Tiny models of the common architectures give the embedding that transformers itself would."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

from survnets import SurvnetsError
from survnets.data.inputs import read_inputs
from survnets.data.pretrained import embedded

LAYERS = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = LAYERS | {"image_size": 16, "patch_size": 4}
PIXELS = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
# What ViT's image processor makes of them.
SCALED = torch.tensor(PIXELS / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)[None]


@pytest.fixture
def embed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Image.fromarray(PIXELS).save(tmp_path / "scan.png")
    scans = read_inputs(pd.Series(["scan.png"], name="scan"), "image", tmp_path)

    def embed_with(model):
        model.eval().requires_grad_(False).save_pretrained(folder := tmp_path / "model")
        transformers.ViTImageProcessor(do_resize=False).save_pretrained(folder)
        return embedded(scans, str(folder)).to_numpy()

    return embed_with


def test_a_model_that_is_saved_again_in_its_folder_is_loaded_again(embed):
    for _ in range(2):
        model = transformers.ViTModel(transformers.ViTConfig(**VISION))
        found = embed(model)
        np.testing.assert_allclose(found, model(SCALED).last_hidden_state[:, 0], atol=1e-5)


def test_without_a_class_token_every_patch_counts(embed):
    shape = {"embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2}
    model = transformers.SwinModel(transformers.SwinConfig(image_size=16, patch_size=4, **shape))
    found = embed(model)
    np.testing.assert_allclose(found, model(SCALED).pooler_output, atol=1e-5)


def test_clip_gives_the_class_token_of_its_image_encoder(embed):
    config = transformers.CLIPConfig(text_config=LAYERS, vision_config=VISION)
    found = embed(model := transformers.CLIPModel(config))
    np.testing.assert_allclose(found, model.vision_model(SCALED).last_hidden_state[:, 0], atol=1e-5)


def test_a_masked_autoencoder_sees_the_whole_image(embed):
    found = embed(model := transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION)))
    unmasked = transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION, mask_ratio=0.0))
    unmasked.requires_grad_(False).load_state_dict(model.state_dict())
    np.testing.assert_allclose(found, unmasked.eval()(SCALED).last_hidden_state[:, 0], atol=1e-5)


def test_a_model_of_another_kind_is_refused(embed):
    model = transformers.BertModel(transformers.BertConfig(vocab_size=5, **LAYERS))
    with pytest.raises(SurvnetsError, match="cannot embed images"):
        embed(model)
