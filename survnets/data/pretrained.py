"""Images and texts as columns of numbers, from a frozen pretrained model."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache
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


def embedded(column: pd.Series, model_name: str) -> pd.DataFrame:
    """The columns ``NAME[0]``, ``NAME[1]``, ... of an input column; empty where it is.

    Args:
        column: ``Input`` cells of images or texts.
        model_name: A model's name on the Hugging Face hub, or its folder.
    """
    form = form_of(column)
    if form is not None and form.kind not in ("image", "text"):
        raise SurvnetsError(f"data.embed takes images and texts, and '{column.name}' has neither.")
    if form is None:
        return pd.DataFrame(index=column.index)
    folder = _cache_folder(model_name, form.kind)
    files = {cell: folder / f"{_content_hash(cell)}.npy" for cell in column.dropna().unique()}
    waiting = [cell for cell, file in files.items() if not file.exists()]
    for start in range(0, len(waiting), _BATCH_SIZE):
        cells = waiting[start : start + _BATCH_SIZE]
        for cell, vector in zip(cells, _embedder(model_name, form.kind)(cells), strict=True):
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
def _embedder(model_name: str, kind: str) -> Callable[[Sequence[Input]], Floats]:
    import torch

    from survnets.io.media import image_shape, read_image

    safely = {"trust_remote_code": False}
    reader = "AutoImageProcessor" if kind == "image" else "AutoTokenizer"
    prepare = _loaded(f"{reader}.from_pretrained", model_name, **safely)
    model = _loaded("AutoModel.from_pretrained", model_name, use_safetensors=True, **safely)
    model = model.float().eval().to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.no_grad()
    def of_images(cells: Sequence[Input]) -> Floats:
        paths = [Path(cell.source) for cell in cells]
        images = [read_image(path, (3, *image_shape(path)[1:])) for path in paths]
        pixels = [(255 * image).round().astype(np.uint8) for image in images]
        batch = prepare(pixels, input_data_format="channels_first", return_tensors="pt")
        hidden = model(**batch.to(model.device)).last_hidden_state
        # A pooler may be untrained, so this takes a transformer's first token, or a map's mean.
        return (hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))).cpu().numpy()

    @torch.no_grad()
    def of_texts(cells: Sequence[Input]) -> Floats:
        batch = prepare(
            [cell.source for cell in cells],
            padding=True,
            truncation=True,
            max_length=min(prepare.model_max_length, _LONGEST_TEXT),
            return_overflowing_tokens=True,
            return_tensors="pt",
        ).to(model.device)
        owners, mask = batch.pop("overflow_to_sample_mapping"), batch["attention_mask"][..., None]
        sums, counts = (model(**batch).last_hidden_state * mask).sum(1), mask.sum(1)
        parts = [owners == index for index in range(len(cells))]
        return torch.stack([sums[part].sum(0) / counts[part].sum() for part in parts]).cpu().numpy()

    return of_images if kind == "image" else of_texts
