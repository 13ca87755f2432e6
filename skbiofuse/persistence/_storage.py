"""Save and load verifiers: a versioned ZIP file that is written whole or not at all."""

import contextlib
import errno
import io
import json
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any
from weakref import WeakKeyDictionary

from .. import __version__
from ..base import InputError, open_atomic
from ._graph import AllowList, Encoder, decode_nodes

FORMAT_VERSION = 3

_HEADER, _NODES, _ARRAYS = "skbiofuse.json", "nodes.json", "arrays.bin"
_OWNER_ONLY = 0o600
# For each live gallery, the revision of every file that it was loaded from or saved to.
_revisions: WeakKeyDictionary[Any, dict[Path, Any]] = WeakKeyDictionary()


def save(
    estimator: Any,
    path: str | os.PathLike[str],
    trusted: Iterable[Any] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Write a verifier, or any of its stages, to a file that `load` opens without running code.

    Only its owner can read the file. It replaces an earlier one in a single step, so a crash
    or a full disk leaves that one whole.

    Parameters
    ----------
    estimator : estimator
        Made of skbiofuse's and scikit-learn's estimators, arrays, tables and plain values.
    path : path
        The file; ``<path>.lock`` appears beside it.
    trusted : iterable of classes and functions, optional
        Your own that the estimator holds. `load` needs the same list.
    overwrite : bool, default=False
        Replace the file even if it has changed since this verifier was loaded from or saved to it.

    Raises
    ------
    InputError
        If the file has changed in that way, or the estimator holds something that is not allowed.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.naive_bayes import GaussianNB
    >>> with TemporaryDirectory() as directory:
    ...     save(GaussianNB().fit([[0], [1], [8], [9]], list("aabb")), f"{directory}/model")
    ...     load(f"{directory}/model").predict([[7]]).tolist()
    ['b']
    """
    with lock(path):
        if not overwrite:
            _require_current(estimator, path)
        try:
            with open_atomic(path, "wb", owner_only=True, lock_held=True) as file:
                _write_archive(estimator, file, AllowList(trusted))
        except InputError as error:
            raise InputError(f"cannot save {path}: {error}") from None
        except RecursionError:
            raise InputError(f"cannot save {path}: an object in it contains itself") from None
        _record_revision(estimator, path, path)


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Read what `save` wrote. Only skbiofuse's, scikit-learn's and trusted classes are built.

    Parameters
    ----------
    path : path
        The file.
    trusted : iterable of classes and functions, optional
        Your own that the file may name.

    Returns
    -------
    estimator

    Raises
    ------
    InputError
        If the file is damaged, comes from a newer skbiofuse, or names anything else.
    """
    allowed = AllowList(trusted)
    with open(path, "rb") as file:
        try:
            estimator = _read_archive(file, allowed)
        except InputError as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except MemoryError, Warning:
            raise
        except Exception as error:  # damage can surface as almost any error
            raise InputError(
                f"cannot load {path}: it is damaged, or was not written by skbiofuse.save "
                f"({type(error).__name__}: {error})"
            ) from error
        _record_revision(estimator, path, file)
    return estimator


def lock(path: str | os.PathLike[str]) -> contextlib.AbstractContextManager[Any]:
    """Make other threads and processes wait before they change a saved verifier.

    Hold it from `load` to `save`, or two changes at once lose one. Readers need no lock.

    Parameters
    ----------
    path : path
        The verifier's file, which need not exist yet.

    Returns
    -------
    context manager
    """
    from filelock import FileLock  # slow to import

    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", os.fspath(target.parent))
    return FileLock(f"{target}.lock", mode=_OWNER_ONLY, is_singleton=True)


def check_savable(estimator: Any, trusted: Iterable[Any] = ()) -> None:
    """Raise the error that `save` would for a class or function that a file may not name.

    Parameters
    ----------
    estimator : estimator
        Fitted or not, so that the check can come before a long fit.
    trusted : iterable of classes and functions, optional
        As for `save`.
    """
    _write_archive(estimator, io.BytesIO(), AllowList(trusted))


def _write_archive(estimator: Any, file: IO[bytes], allowed: AllowList) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        header = {"format": FORMAT_VERSION, "skbiofuse": __version__}
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as arrays:
            encoder = Encoder(arrays, allowed)
            encoder.encode([estimator])
        archive.writestr(zipfile.ZipInfo(_NODES), json.dumps(encoder.nodes, separators=(",", ":")))


def _read_archive(file: IO[bytes], allowed: AllowList) -> Any:
    with zipfile.ZipFile(file) as archive:
        header = json.loads(_open_member(archive, _HEADER).read())
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"it has format {header['format']}, from the newer skbiofuse "
                f"{header['skbiofuse']}; this one reads up to {FORMAT_VERSION}, so upgrade"
            )
        nodes = json.loads(_open_member(archive, _NODES).read())
        with _open_member(archive, _ARRAYS) as arrays:
            (estimator,) = decode_nodes(nodes, arrays, allowed)
            if arrays.read(1):  # reaching the end is what checks the checksum
                raise ValueError("arrays are left over")
    return estimator


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:  # could decompress to any size
        raise ValueError(f"{name} is compressed")
    return archive.open(name)


def _read_revision(file: Any) -> tuple[int, ...] | None:
    """Return the checksums of a saved file's members, or None if it is no archive."""
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return tuple(member.CRC for member in archive.infolist())
    return None


def _record_revision(estimator: Any, path: str | os.PathLike[str], file: Any) -> None:
    if hasattr(estimator, "forget"):
        _revisions.setdefault(estimator, {})[Path(path).resolve()] = _read_revision(file)


def _require_current(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Refuse to undo what was saved to ``path`` since the estimator was loaded or saved."""
    revisions = _revisions.get(estimator, {}) if hasattr(estimator, "forget") else {}
    expected, actual = revisions.get(Path(path).resolve()), _read_revision(path)
    if expected and actual and expected != actual:
        raise InputError(
            f"cannot save {path}: it has changed since this verifier was loaded or saved, and "
            "saving would undo that enrolment or removal. Load it again and repeat the change, "
            "holding lock(path) from load to save, or pass overwrite=True"
        )
