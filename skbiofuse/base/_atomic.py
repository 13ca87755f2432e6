"""Atomic file output: a file is replaced whole, or stays unchanged."""

import errno
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from ._errors import check_option

_RETRY_DELAYS = (0.05, 0.1, 0.2, 0.4, 0.8)  # seconds
_TOKEN_LENGTH = 8

# The temporary file and the target of each write that awaits the end of `group_atomic_writes`.
_pending_writes: ContextVar[list[tuple[Path, Path]] | None] = ContextVar(
    "pending_writes", default=None
)


@contextmanager
def open_atomic(
    path: str | os.PathLike[str],
    mode: Literal["w", "wb"] = "w",
    *,
    owner_only: bool = False,
    lock_held: bool = False,
) -> Iterator[IO[Any]]:
    """Open a temporary file that replaces ``path`` when the ``with`` block succeeds.

    An exception, a crash or a full disk leaves an existing file unchanged. Symbolic links are
    followed. A pipe or a device cannot be replaced, and is written directly.

    Parameters
    ----------
    path : path
        The file to write. Its directory must exist.
    mode : {"w", "wb"}, default="w"
        Text is written as UTF-8, without newline translation.
    owner_only : bool, default=False
        Whether only the owner may read and write the file. Otherwise an existing file keeps its
        permissions, and a new one follows the umask.
    lock_held : bool, default=False
        Whether the caller excludes every other writer of ``path``. If so, the temporary files
        of killed processes are deleted.

    Yields
    ------
    file object
        Open for writing.

    Raises
    ------
    OSError
        Naming ``path``, if it is read-only or the write fails.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     with open_atomic(Path(directory, "scores.txt")) as file:
    ...         _ = file.write("0.5")
    ...     Path(directory, "scores.txt").read_text()
    '0.5'
    """
    check_option(mode, "mode", ("w", "wb"))
    text_options: dict[str, Any] = {"encoding": "utf-8", "newline": ""} if mode == "w" else {}
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, mode, **text_options) as file:
            yield file
        return
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    if lock_held:
        pattern = f".{glob.escape(target.name)}.{'[0-9a-f]' * _TOKEN_LENGTH}.partial"
        for orphan in target.parent.glob(pattern):
            orphan.unlink(missing_ok=True)
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(_TOKEN_LENGTH // 2)}.partial")
    opener = partial(os.open, mode=0o600 if owner_only else 0o666)
    with _join_write_group() as pending_writes:
        try:
            with open(temporary, mode.replace("w", "x"), opener=opener, **text_options) as file:
                if target.exists() and not owner_only:
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
        except BaseException as error:
            with suppress(OSError):
                temporary.unlink()
            if isinstance(error, OSError) and error.errno and _concerns_file(error, temporary):
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise
        pending_writes.append((temporary, target))


@contextmanager
def group_atomic_writes() -> Iterator[None]:
    """Defer the replacements of :func:`open_atomic` to the end of the ``with`` block.

    If the block raises, none of the files changes, so related outputs never mix two runs. Groups
    may be nested; the outermost one replaces the files.

    Yields
    ------
    None
        Control, to the block that writes the files.
    """
    with _join_write_group() as pending_writes:
        token = _pending_writes.set(pending_writes)
        try:
            yield
        finally:
            _pending_writes.reset(token)


@contextmanager
def _join_write_group() -> Iterator[list[tuple[Path, Path]]]:
    """Yield the enclosing group's pending writes, or a new list that is committed on exit."""
    if (pending_writes := _pending_writes.get()) is not None:
        yield pending_writes
        return
    pending_writes = []
    try:
        yield pending_writes
        for temporary, target in pending_writes:
            _replace_file(temporary, target)
        for directory in {target.parent for _, target in pending_writes}:
            _sync_directory(directory)
    finally:
        for temporary, _ in pending_writes:
            temporary.unlink(missing_ok=True)


def _concerns_file(error: OSError, path: Path) -> bool:
    """Return whether ``error`` names ``path`` or, as a failed write does, no file."""
    return error.filename is None or str(error.filename) == str(path)


def _replace_file(temporary: Path, target: Path) -> None:
    """Rename ``temporary`` to ``target``, retrying while a reader on Windows has it open."""
    for delay in _RETRY_DELAYS:
        with suppress(PermissionError):
            temporary.replace(target)
            return
        time.sleep(delay)
    message = "Another program has the file open, or it is read-only; it is unchanged"
    raise PermissionError(errno.EACCES, message, os.fspath(target))


def _sync_directory(directory: Path) -> None:
    """Flush the directory entry to disk, on systems where a directory can be opened."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
