"""The file inside a gzip, bzip2, xz or zip archive."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from survnets.errors import SurvnetsError, listing
from survnets.io import limits

ZIP = b"PK\x03\x04"

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# Workbooks are zip archives too, and hold one of these.
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


def unpacked(raw: bytes, name: PurePath, suffixes: tuple[str, ...]) -> tuple[bytes, PurePath]:
    """Return the content and the name of the file in an archive, or any other file as it is.

    Args:
        raw: The file's bytes.
        name: The file's name.
        suffixes: Those of tables, in lower case, which tell the table from other files in a zip.
    """
    try:
        for signature, open_stream in _OPENERS.items():
            if raw.startswith(signature):
                return _read(open_stream(io.BytesIO(raw))), name.with_suffix("")
        if raw.startswith(ZIP):
            archive = zipfile.ZipFile(io.BytesIO(raw))
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                member = _only_table(archive, suffixes)
                return _read(archive.open(member)), PurePath(member)
    # zipfile raises RuntimeError for a password, and for a method that it lacks.
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise SurvnetsError(
            f"The file cannot be opened as a workbook or an archive ({error}). Save it again as "
            ".xlsx or .csv, without a password."
        ) from None
    return raw, name


def _read(stream: Any) -> bytes:
    content = bytearray()
    with stream:
        while piece := stream.read(2**24):
            content += piece
            limits.require_within(
                limits.UNPACKED_BYTES, len(content), "Unpacked so far, the file", "bytes"
            )
    return bytes(content)


def _only_table(archive: zipfile.ZipFile, suffixes: tuple[str, ...]) -> str:
    # macOS adds hidden files, whose names start with a dot.
    files = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    tables = [name for name in files if name.lower().endswith(suffixes)] or files
    if len(tables) != 1:
        raise SurvnetsError(
            f"The archive must hold one table, but has {listing(tables) or 'none'}. Unpack it, and "
            "name the table as data.path."
        )
    return tables[0]
