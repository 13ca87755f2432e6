"""Weights files, local or on Hugging Face, and the checksums that identify them."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..base import InputError, import_extra

HUB_PREFIX = "hf://"


class WeightFile(NamedTuple):
    """An absolute path or ``hf://`` address, and the SHA-256 of what was there."""

    source: str
    sha256: str

    @classmethod
    def record(cls, source: str | os.PathLike) -> WeightFile:
        """Record a file's location and present checksum.

        Parameters
        ----------
        source : path or str
            A path, or an ``hf://`` address.

        Returns
        -------
        WeightFile
            The record.

        Raises
        ------
        InputError
            If there is no such file.
        """
        source = os.fspath(source)
        if not source.startswith(HUB_PREFIX):
            source = os.path.abspath(os.path.expanduser(source))
        path = _get_local_path(source)
        if not os.path.isfile(path):
            raise InputError(f"{source}: there is no such file of weights")
        return cls(source, compute_checksum(path))

    def verify_file(self) -> str:
        """Check that the file still holds the recorded weights.

        Returns
        -------
        str
            Its path on this machine.

        Raises
        ------
        InputError
            If the file is gone, or its checksum has changed.
        """
        path = _get_local_path(self.source)
        if not os.path.isfile(path):
            raise InputError(
                f"{self.source}: the weights are no longer there; name their new directory with "
                "'skbiofuse relocate' or skbiofuse.neural.relocate_weights"
            )
        if (found := compute_checksum(path)) != self.sha256:
            raise InputError(
                f"{self.source}: these are not the weights that people were enrolled with (SHA-256 "
                f"checksum {found[:12]}, expected {self.sha256[:12]}); restore those, or enrol "
                "everyone again"
            )
        return path


def is_available(source: str) -> bool:
    """Return whether there is a file, and download it if it is on Hugging Face.

    Parameters
    ----------
    source : str
        A path, or an ``hf://`` address.

    Returns
    -------
    bool
        Whether the file is now on this machine.
    """
    try:
        return os.path.isfile(_get_local_path(os.path.expanduser(source)))
    except InputError:
        return False


def compute_checksum(path: str) -> str:
    """Return a file's SHA-256. A process reads it again only when it has changed.

    Parameters
    ----------
    path : str
        The file.

    Returns
    -------
    str
        The hexadecimal digest.
    """
    status = os.stat(path)
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _hash_file(path: str, file_signature: tuple[int, ...]) -> str:
    """Read a file once for each ``file_signature``, which changes whenever the file does."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=64)
def _get_local_path(source: str) -> str:
    if not source.startswith(HUB_PREFIX):
        return source
    hub = import_extra("huggingface_hub", "neural", "A model from Hugging Face")
    try:
        uri = hub.parse_hf_uri(source)
    except ValueError:
        uri = None
    if uri is None or not uri.path_in_repo:
        raise InputError(f"{source}: expected hf://OWNER/REPOSITORY[@REVISION]/FILE")
    try:
        return hub.hf_hub_download(
            uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision
        )
    except (OSError, ValueError, hub.errors.EntryNotFoundError) as error:
        raise InputError(f"{source}: cannot get it from Hugging Face: {error}") from error


def find_relocated(weights: WeightFile, location: Path) -> WeightFile | None:
    """Look for recorded weights at a new location.

    Parameters
    ----------
    weights : WeightFile
        The old record.
    location : Path
        A file of any name, or a directory that holds the file under its old name.

    Returns
    -------
    WeightFile or None
        The new record, or None if the weights are not there.
    """
    if location.is_file():
        found = WeightFile.record(location)
        return found if found.sha256 == weights.sha256 else None
    path = location / Path(weights.source).name
    if not path.is_file():
        return None
    found = weights._replace(source=os.path.abspath(path))
    found.verify_file()
    return found
