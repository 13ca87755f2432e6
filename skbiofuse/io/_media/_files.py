"""Open a capture's file, and list the files in a directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from ...base import InputError, name_of, read_open_file

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
_MAX_ORDINARY_PATH_LENGTH = 300


def list_files(folder: str | os.PathLike) -> list[Path]:
    """List a directory's files and subdirectories, without hidden and system files.

    Parameters
    ----------
    folder : path
        The directory. Its subdirectories are listed but not entered.

    Returns
    -------
    list of Path
        Sorted by name.
    """
    return sorted(
        path
        for path in Path(folder).iterdir()
        if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_FILES
    )


@contextmanager
def open_file(cell: Any) -> Iterator[BinaryIO]:
    """Open any cell that passes ``is_file`` as a new seekable file object.

    Decoders receive this and never a name, which they might interpret as a URL or a format.
    """
    cell = read_open_file(cell)
    if isinstance(cell, bytes):
        yield BytesIO(cell)
        return
    try:
        file = open(cell, "rb")  # noqa: SIM115  only errors in opening it are caught here
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        if len(os.fspath(cell)) > _MAX_ORDINARY_PATH_LENGTH:
            cause = "no such file; pass base64 as a data URL, or decode it to bytes"
        # Not chained: the OSError holds the whole string, which may be an encoded capture.
        raise InputError(f"{name_of(cell)}{cause}") from None
    with file:
        yield file if file.seekable() else BytesIO(file.read())
