"""From the file of an image or of an array to numbers. Nothing in a file is unpickled."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
from PIL import Image, ImageOps

_GREY_MODES = ("1", "L", "LA", "I", "F")
_BRIGHTEST = {"I": 65535, "F": 1}  # of the modes that Pillow would clip to 255
_AS_ARRAY = "save it as a .npy file, for the kind array"


def image_shape(path: Path) -> tuple[int, int, int]:
    """The channels (1 or 3), height and width of an image, which is read to its end."""
    with Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if _is_stack(opened):
            raise ValueError(f"it holds several pictures of one size; {_AS_ARRAY}")
    mode = image.mode.partition(";")[0]
    if mode in _BRIGHTEST:
        pixels = np.asarray(image)
        if not ((pixels >= 0) & (pixels <= _BRIGHTEST[mode])).all():
            raise ValueError(
                f"it has pixels that are missing or not from 0 to {_BRIGHTEST[mode]}; scale them, "
                f"or {_AS_ARRAY}"
            )
    is_grey = mode in _GREY_MODES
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
        values = _read_torch(path)
    elif suffix in (".h5", ".hdf5"):
        import h5py

        with h5py.File(path) as file:
            values = np.asarray(file[_name_among(list(file))])
    else:
        with path.open("rb") as file:
            if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
                raise ValueError("it is no .npy, .pt or .h5 file")
        values = np.load(path, allow_pickle=False)
    if values.dtype.kind == "c":
        raise ValueError("it holds complex numbers; save their two parts as two channels")
    return values.astype(np.float32, copy=False)


def _is_stack(image: Image.Image) -> bool:
    """Whether the first picture is one of several slices or channels, and not a pyramid's base."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):  # a camera's JPEG
        return False
    size = image.size
    image.seek(1)
    return image.size == size


def _read_torch(path: Path) -> np.ndarray:
    import torch

    try:
        stored: Any = torch.load(path, map_location="cpu", weights_only=True)
    except UnpicklingError:
        stored = None
    tensor = stored[_name_among(list(stored))] if isinstance(stored, dict) else stored
    if not isinstance(tensor, torch.Tensor):
        raise ValueError("it must hold a tensor, or a dict of tensors, and no other object")
    return (tensor if tensor.is_complex() else tensor.float()).detach().numpy()


def _name_among(names: list[str]) -> str:
    """Tools for slides store the patches' ``coords`` beside their features."""
    candidates = ["features"] if "features" in names else sorted(set(names) - {"coords"})
    if len(candidates) != 1:
        raise ValueError(f"it holds {names}, of which none is called 'features'")
    return candidates[0]
