"""Captures that are encoded files: paths, bytes, open files, data URLs and byte arrays."""

import base64
import os
import re
import threading
from typing import Any
from urllib.parse import unquote_to_bytes
from weakref import WeakKeyDictionary

import numpy as np

from ._errors import InputError
from ._text import abbreviate_text, printable

_FILE_TYPES = (str, bytes, bytearray, memoryview, os.PathLike)
_DATA_URL_HEADER = re.compile(r"\s*data:.{0,200}?;base64,", re.IGNORECASE)
_URL_SAFE_BASE64 = bytes.maketrans(b"-_", b"+/")
# Only the signature distinguishes a file in a byte array from 8-bit pixels or samples. Each has
# at least four bytes, so that a match by chance is negligible.
_FILE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff[\xdb\xe0-\xef\xfe]|\x89PNG|GIF8|II\*\0|MM\0\*|BM.{4}\0{4}|P[56]\s[#\d]"
    rb"|RIF[FX]|RF64|riff|FORM|caff|\.snd|fLaC|OggS|NIST_1A|#!AMR|ID3[\2-\4]|\xff.{12,35}(Xing|Info)"
    rb"|.{4}(ftyp|jP  )|\x1a\x45\xdf\xa3",
    re.DOTALL,
)
_SIGNATURE_BYTES = 40

_read_lock = threading.Lock()  # one open file may be in several rows, which threads share
_stream_contents: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()  # of unseekable files


class _NamedBytes(bytes):
    """The content of an open file, with the file's name for messages."""

    name: Any = None


def is_file(cell: Any) -> bool:
    """Return whether a cell holds an encoded file rather than samples or pixels.

    Parameters
    ----------
    cell : object
        A capture in any form.

    Returns
    -------
    bool
        True for a path, a data URL, bytes, an open file, and a media file in a uint8 vector.
    """
    if isinstance(cell, np.ndarray):  # the commonest cell, and the general tests are slow
        return cell.itemsize == 1 and _is_encoded_array(cell)
    is_open_file = callable(getattr(cell, "read", None))
    return isinstance(cell, _FILE_TYPES) or is_open_file or _is_encoded_array(cell)


def name_of(cell: Any) -> str:
    """Return the prefix of a message about a capture. It never holds the capture's content.

    Parameters
    ----------
    cell : object
        A capture in any form.

    Returns
    -------
    str
        ``"<name>: "`` for a path or a named open file, with control characters escaped.
        Otherwise the empty string.
    """
    if not is_file(cell) or _match_data_url(cell):
        return ""
    name = cell if isinstance(cell, str | os.PathLike) else getattr(cell, "name", None)
    if not isinstance(name, str | os.PathLike):
        return ""
    return f"{printable(abbreviate_text(os.fsdecode(name)))}: "


def read_open_file(cell: Any) -> Any:
    """Replace an open file with its content, which can be read again and sent to other processes.

    The whole file is read, and its position is restored. A pipe or a network stream can be read
    only once, so its content is stored for as long as it exists.

    Parameters
    ----------
    cell : object
        A capture in any form.

    Returns
    -------
    object
        The bytes of an open file, a base64 data URL or a file in a uint8 vector. Any other cell
        is unchanged.

    Raises
    ------
    InputError
        If the file is closed or not in binary mode, or the base64 is invalid.
    """
    if header := _match_data_url(cell):
        return _decode_base64(cell[header.end() :])
    if not is_file(cell) or isinstance(cell, str | os.PathLike | bytes):
        return cell
    if not hasattr(cell, "read"):
        return np.asarray(cell).tobytes()
    try:
        with _read_lock:
            content = _NamedBytes(_read_content(cell))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{name_of(cell)}the file must be open, in the mode 'rb'") from error
    content.name = getattr(cell, "name", None)
    return content


def _match_data_url(cell: Any) -> re.Match[str] | None:
    return _DATA_URL_HEADER.match(cell) if isinstance(cell, str) else None


def _decode_base64(payload: str) -> bytes:
    """Decode either base64 alphabet, with or without line breaks and padding."""
    try:
        encoded = unquote_to_bytes(payload).translate(_URL_SAFE_BASE64, b"\r\n=").strip()
        return base64.b64decode(encoded + b"=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise InputError("the data URL holds invalid base64") from None


def _is_encoded_array(cell: Any) -> bool:
    """Return whether an array or tensor is a vector of bytes that starts like a media file."""
    if getattr(getattr(cell, "dtype", None), "itemsize", None) != 1:
        return False
    array = np.asarray(cell)
    is_vector = array.ndim in (1, 2) and array.size in array.shape
    return is_vector and bool(_FILE_SIGNATURE.match(array.flat[:_SIGNATURE_BYTES].tobytes()))


def _read_content(file: Any) -> bytes:
    if not (hasattr(file, "seekable") and file.seekable()):
        _stream_contents[file] = _stream_contents.get(file, b"") + file.read()
        return _stream_contents[file]
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content
