"""Columns whose cells are images, arrays, bags or texts. The table stays the index of patients."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing, named_cells, row_name
from survnets.outcome import Ints
from survnets.records import Record

FileKind = Literal["image", "array", "bag", "text"]
Kind = Literal[FileKind, "sequence"]  # the last is made of visits, and no table declares it
TABLE = "(table)"  # where backbones go by their input column, the name of one for the table

_USUAL_SIDE, _LONGEST_NATIVE_SIDE = 224, 256


class InputForm(Record, saved_as="input_form"):
    """What all cells of an input column have in common.

    Attributes:
        kind: ``image``, ``array``, ``bag``, ``text`` or ``sequence``.
        shape: An image's (channels, height, width), an array's own, or the (width,) of a bag's
            instances or of a sequence's steps.
    """

    kind: Kind
    shape: list[int]


@dataclass(frozen=True, repr=False)
class Input:
    """One cell of an input column: a file that has been checked, or a text.

    Attributes:
        kind, shape: As in ``InputForm``.
        source: The file's absolute path, or the text.
        digest: A checksum of the content.
        n_instances: The instances of a bag or the steps of a sequence, and else 1.
    """

    kind: Kind
    shape: tuple[int, ...]
    source: str
    digest: int
    n_instances: int = 1

    def __repr__(self) -> str:
        return self.source

    def __lt__(self, other: "Input") -> bool:
        return self.source < other.source

    @property
    def n_bytes(self) -> int:
        """The memory that it takes once it is read."""
        return 4 * self.n_instances * prod(self.shape)

    def read(self) -> Any:
        """The text, or the file's numbers in the ``shape``."""
        from survnets.io import media  # Pillow is imported only where there are files

        if self.kind == "text":
            return self.source
        if self.kind == "image":
            return media.read_image(Path(self.source), self.shape)
        return media.read_array(Path(self.source))


def form_of(column: pd.Series) -> InputForm | None:
    """The form of an input column, and None for any other."""
    if column.dtype != object:
        return None
    first = next((cell for cell in column.array if not _is_empty(cell)), None)
    return InputForm(first.kind, list(first.shape)) if isinstance(first, Input) else None


def input_forms(X: pd.DataFrame) -> dict[str, InputForm]:
    """The form of each input column of ``X``."""
    forms = {name: form_of(X[name]) for name in X.columns[X.dtypes == np.dtype(object)]}
    return {name: form for name, form in forms.items() if form is not None}


def without_inputs(X: pd.DataFrame) -> pd.DataFrame:
    """The table's own features."""
    return X.drop(columns=list(forms)) if (forms := input_forms(X)) else X


def with_digests(X: pd.DataFrame) -> pd.DataFrame:
    """``X`` with a checksum for each input, which tells it again wherever its file has moved."""
    digests = {
        name: X[name].map(lambda cell: f"#{cell.digest}", na_action="ignore")
        for name in input_forms(X)
    }
    return X.assign(**digests) if digests else X


def read_inputs(
    column: pd.Series, kind: Kind, folder: Path, image_size: tuple[int, int] | None = None
) -> pd.Series:
    """Check every cell of a column, and make it an ``Input``. An empty cell stays empty.

    Args:
        column: Paths, or for the kind ``text`` the texts themselves.
        kind: What the cells are.
        folder: Where relative paths start.
        image_size: The height and width of images. By default small images of one size keep it,
            and others become 224 by 224, or their usual size if that is less.
    """
    cells = _checked_cells(column, kind, folder)
    shapes = Counter(cell.shape for cell in cells.dropna())
    if not shapes:
        return cells
    shape = shapes.most_common(1)[0][0]
    if kind == "image":
        if image_size is None and max(shape[1:]) > _LONGEST_NATIVE_SIDE:
            image_size = _USUAL_SIDE, _USUAL_SIDE
        shape = (max(found[0] for found in shapes), *(image_size or shape[1:]))
    return conformed(cells, InputForm(kind, list(shape)))


def conformed(column: pd.Series, form: InputForm) -> pd.Series:
    """A column of ``Input`` cells, absolute paths or texts, in the ``form`` that training had."""
    if form_of(column) is None:
        reading = f"read_features(FILE, inputs={{'{column.name}': '{form.kind}'}})"
        refuse_relative_paths(column, form.kind, f"Read the table with {reading}")
        column = _checked_cells(column.astype(object), form.kind, Path())
    shape, cells = tuple(form.shape), column.dropna()
    odd = cells[[cell.shape != shape or cell.kind != form.kind for cell in cells]]
    if odd.empty:
        return column
    if form.kind == odd.iloc[0].kind == "image":
        return column.map(lambda cell: replace(cell, shape=shape), na_action="ignore")
    what = "instances of the width" if form.kind == "bag" else "the shape"
    raise SurvnetsError(
        f"Each {form.kind} in column '{column.name}' must have {what} {shape}, but row "
        f"{row_name(odd.index[0])} has {odd.iloc[0].shape}: {named_cells(odd.map(_file_name))}. "
        "Save those files again in that shape, or empty their cells."
    )


def has_relative_paths(column: pd.Series, kind: Kind) -> bool:
    """Whether some cell of an input column names its file from a folder that it does not give."""
    paths = [] if kind == "text" else [str(cell).strip() for cell in column.dropna()]
    return any(path and not Path(path).expanduser().is_absolute() for path in paths)


def refuse_relative_paths(column: pd.Series, kind: Kind, remedy: str) -> None:
    """For a table whose folder is not known: the working folder may hold others' files."""
    if has_relative_paths(column, kind):
        raise SurvnetsError(
            f"Column '{column.name}' has paths whose folder is not known. {remedy}, or give "
            "absolute paths."
        )


def refuse_shared_files(files: pd.Series, patients: Ints | None) -> None:
    """Refuse one file under two patients, which a network would know again in the test rows."""
    rows = pd.DataFrame({"file": files.map(str, na_action="ignore")})
    rows["patient"] = np.arange(len(files)) if patients is None else patients
    rows = rows.dropna().drop_duplicates()
    if len(again := rows["file"][rows["file"].duplicated()]):
        sharing = rows.index[rows["file"] == again.iloc[0]]
        raise SurvnetsError(
            f"Column '{files.name}' gives the file {Path(again.iloc[0]).name} to several patients, "
            f"in row {listing(map(row_name, sharing))}. Correct it or, if those rows are one "
            "patient, name their column as data.id."
        )


def file_of(cell: str, folder: Path) -> Path:
    """The file that a cell names. A table from Windows has backslashes."""
    return (folder / Path(cell.replace("\\", "/")).expanduser()).resolve()


def _is_empty(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell != cell


def _file_name(cell: Input) -> str:
    return Path(cell.source).name


def _checked_cells(column: pd.Series, kind: Kind, folder: Path) -> pd.Series:
    column = column.mask(column.map(lambda cell: not str(cell).strip()))
    found, problems = {}, {}
    for cell in column.dropna().unique():
        try:
            found[cell] = _checked(str(cell), kind, folder)
        except Exception as error:  # each library has its own errors for a damaged file
            problems[cell] = error
    if problems:
        bad = column[column.isin(list(problems))]
        raise SurvnetsError(
            f"Column '{column.name}' has files that cannot be read as {kind}s: {named_cells(bad)}. "
            f"The first: {problems[bad.iloc[0]]}. Paths start from the table's folder. Correct "
            "those cells, or empty them if the patient lacks that input."
        )
    return pd.Series([found.get(cell) for cell in column], column.index, object, column.name)


def _checked(cell: str, kind: Kind, folder: Path) -> Input:
    from survnets.io import media

    if kind == "text":
        return Input(kind, (), cell, zlib.crc32(cell.encode()))
    path = file_of(cell, folder)
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if kind == "image":
        return Input(kind, media.image_shape(path), str(path), zlib.crc32(path.read_bytes()))
    values = np.ascontiguousarray(media.read_array(path))
    if not values.size or not np.isfinite(values).all():
        raise ValueError("it is empty, or holds values that are missing or infinite")
    if kind == "array":
        return Input(kind, values.shape, str(path), zlib.crc32(values.data))
    if values.ndim != 2:
        raise ValueError(f"a bag has the shape (instances, width), and this has {values.shape}")
    return Input(kind, values.shape[1:], str(path), zlib.crc32(values.data), len(values))
