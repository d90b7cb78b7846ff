"""Images and texts as columns of numbers, from a frozen pretrained model."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survnets.data.inputs import Input, form_of
from survnets.errors import SurvnetsError
from survnets.io.writing import atomic_write
from survnets.outcome import Floats

_BATCH_SIZE = 16
_LONGEST_TEXT = 512  # tokens at a time; a longer text is the mean of its parts
_CLASS_TOKENS = ("cls_token", "class_embedding")  # the names of its parameter


def embedded(column: pd.Series, model_name: str) -> pd.DataFrame:
    """The columns ``NAME[0]``, ``NAME[1]``, ... of an input column; empty where it is.

    Args:
        column: ``Input`` cells of images or texts.
        model_name: A model's name on the Hugging Face hub, or its folder.
    """
    form = form_of(column)
    if form is None:
        return pd.DataFrame(index=column.index)
    if form.kind not in ("image", "text"):
        raise SurvnetsError(f"data.embed takes images and texts, and '{column.name}' has neither.")
    folder = _cache_folder(model_name, form.kind)
    files = {cell: folder / f"{_content_hash(cell)}.npy" for cell in column.dropna().unique()}
    waiting = [cell for cell, file in files.items() if not file.exists()]
    for start in range(0, len(waiting), _BATCH_SIZE):
        cells = waiting[start : start + _BATCH_SIZE]
        embed = _embedder(model_name, form.kind, version=folder.name)
        try:
            embeddings = embed(cells)
        except (ValueError, TypeError, AttributeError) as error:
            raise SurvnetsError(
                f"The pretrained model '{model_name}' cannot embed {form.kind}s ({error}). Choose "
                "an encoder, such as a ViT or a ResNet for images and a BERT for texts."
            ) from error
        for cell, vector in zip(cells, embeddings, strict=True):
            with atomic_write(files[cell]) as draft:
                np.save(draft, vector)
    vectors = {cell: np.load(file) for cell, file in files.items()}
    lacking = np.full(len(next(iter(vectors.values()))), np.nan)
    names = [f"{column.name}[{index}]" for index in range(len(lacking))]
    return pd.DataFrame(
        np.array([vectors.get(cell, lacking) for cell in column], float), column.index, names
    )


def _content_hash(cell: Input) -> str:
    content = cell.source.encode() if cell.kind == "text" else Path(cell.source).read_bytes()
    return hashlib.sha256(content).hexdigest()


def _cache_folder(model_name: str, kind: str) -> Path:
    """One for each version of a model, which only its user can read."""
    if Path(model_name).is_dir():
        stats = {file.name: file.stat() for file in sorted(Path(model_name).iterdir())}
        version = repr([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])
    else:
        version = Path(_loaded("utils.cached_file", model_name, "config.json")).parent.name
    root = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "survnets"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / hashlib.sha256(f"{model_name} {version} {kind}".encode()).hexdigest()[:16]


def _loaded(loader: str, model_name: str, *arguments: Any, **options: Any) -> Any:
    """What a function of transformers, such as ``AutoModel.from_pretrained``, gives for a model."""
    try:
        import transformers

        transformers.logging.disable_progress_bar()
        return attrgetter(loader)(transformers)(model_name, *arguments, **options)
    except ImportError as error:
        raise SurvnetsError(
            f"data.embed needs the extra: pip install 'survnets[pretrained]'. {error}"
        ) from None
    except (OSError, ValueError) as error:
        raise SurvnetsError(
            f"The pretrained model '{model_name}' cannot be loaded for this input. Give its name "
            f"on the hub, or its folder; its weights must be safetensors. {error}"
        ) from None


@cache
def _embedder(model_name: str, kind: str, version: str) -> Callable[[Sequence[Input]], Floats]:
    """What embeds some cells. A new ``version`` of the model is loaded anew."""
    import torch

    reader = "AutoImageProcessor" if kind == "image" else "AutoTokenizer"
    prepare = _loaded(f"{reader}.from_pretrained", model_name, trust_remote_code=False)
    model = _loaded(
        "AutoModel.from_pretrained", model_name, use_safetensors=True, trust_remote_code=False
    )
    if hasattr(model.config, "mask_ratio"):  # an MAE hides patches at random, also outside training
        model.config.mask_ratio = 0.0
    # A model of both kinds, such as CLIP, has an encoder for each.
    encoder = getattr(model, "vision_model" if kind == "image" else "text_model", model)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder = encoder.float().eval().requires_grad_(False).to(device)
    return partial(_embed_images if kind == "image" else _embed_texts, prepare, encoder, device)


def _embed_images(processor: Any, encoder: Any, device: str, cells: Sequence[Input]) -> Floats:
    """The class token, or else the mean over the places. A pooler may be untrained."""
    from survnets.io.media import image_shape, read_image

    paths = [Path(cell.source) for cell in cells]
    images = [read_image(path, (3, *image_shape(path)[1:])) for path in paths]
    pixels = [(255 * image).round().astype(np.uint8) for image in images]
    batch = processor(pixels, input_data_format="channels_first", return_tensors="pt")
    hidden = encoder(**batch.to(device)).last_hidden_state.cpu()
    if hidden.ndim == 4:  # a convolutional network's (image, channel, height, width)
        return hidden.mean((2, 3)).numpy()
    has_class_token = any(name.endswith(_CLASS_TOKENS) for name, _ in encoder.named_parameters())
    return (hidden[:, 0] if has_class_token else hidden.mean(1)).numpy()


def _embed_texts(tokenizer: Any, encoder: Any, device: str, cells: Sequence[Input]) -> Floats:
    """The mean over each text's tokens. A long text passes the encoder in parts."""
    batch = tokenizer(
        [cell.source for cell in cells],
        padding=True,
        truncation=True,
        max_length=min(tokenizer.model_max_length, _LONGEST_TEXT),
        return_overflowing_tokens=True,
        return_tensors="pt",
    ).to(device)
    text_of_part = batch.pop("overflow_to_sample_mapping")
    mask = batch["attention_mask"][..., None]
    sums, counts = (encoder(**batch).last_hidden_state * mask).sum(1), mask.sum(1)
    texts = [text_of_part == index for index in range(len(cells))]
    return np.stack([(sums[parts].sum(0) / counts[parts].sum()).cpu().numpy() for parts in texts])
