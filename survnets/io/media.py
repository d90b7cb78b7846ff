"""From the file of an image or of an array to numbers. Nothing in a file is unpickled."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

_GREY_MODES = ("1", "L", "LA", "I", "F")
_BRIGHTEST = {"I": 65535, "F": 1}  # of the modes that Pillow would clip to 255


def image_shape(path: Path) -> tuple[int, int, int]:
    """The channels (1 or 3), height and width of an image, which is read to its end."""
    with Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
    is_grey = image.mode.partition(";")[0] in _GREY_MODES
    return 1 if is_grey else 3, image.height, image.width


def read_image(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """An image in the ``shape`` (channels, height, width), from 0 to 1."""
    n_channels, height, width = shape
    with Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
    brightest = _BRIGHTEST.get(image.mode.partition(";")[0])
    image = image.convert("F" if brightest else {1: "L", 3: "RGB"}[n_channels])
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float32)
    channels_first = np.atleast_3d(pixels).transpose(2, 0, 1)
    return np.ascontiguousarray(np.broadcast_to(channels_first, shape) / (brightest or 255))


def read_array(path: Path) -> np.ndarray:
    """The numbers of a ``.npy``, ``.pt`` or ``.h5`` file, as float32."""
    suffix = path.suffix.lower()
    if suffix in (".pt", ".pth"):
        import torch

        stored = torch.load(path, map_location="cpu", weights_only=True)
        tensor = stored[_name_among(list(stored))] if isinstance(stored, dict) else stored
        return tensor.detach().float().numpy()
    if suffix in (".h5", ".hdf5"):
        import h5py

        with h5py.File(path) as file:
            return np.asarray(file[_name_among(list(file))], np.float32)
    return np.load(path, allow_pickle=False).astype(np.float32, copy=False)


def _name_among(names: list[str]) -> str:
    """Tools for slides store the patches' ``coords`` beside their features."""
    candidates = ["features"] if "features" in names else sorted(set(names) - {"coords"})
    if len(candidates) != 1:
        raise ValueError(f"it holds {names}, of which none is called 'features'")
    return candidates[0]
