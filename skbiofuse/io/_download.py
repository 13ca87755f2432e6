"""The one downloader of weights and corpora."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import __version__
from ..base import open_atomic

_RETRY_COUNT = 3  # pooch waits 1, 2 and 3 seconds before them
_TIMEOUT = 30  # seconds without data


def download_file(
    url: str, path: str | os.PathLike[str], checksum: str | None = None, *, is_bz2: bool = False
) -> Path:
    """Download a file atomically, with retries and a progress bar on standard error.

    The request names this package as its user agent, since some hosts throttle the default one.

    Parameters
    ----------
    url : str
        An HTTP or HTTPS address.
    path : path
        The file to create or replace. Its permissions follow the umask, and its directory is
        created if necessary.
    checksum : str, optional
        The SHA-256 of the download, or ``"ALGORITHM:DIGEST"``.
    is_bz2 : bool, default=False
        Whether to decompress the download with bzip2.

    Returns
    -------
    Path
        ``path``.

    Raises
    ------
    OSError
        If the last of four attempts fails.
    ValueError
        If its checksum differs from ``checksum``.
    """
    import pooch  # slow to import, and seldom needed

    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(
        progressbar=True,
        chunk_size=2**16,
        timeout=_TIMEOUT,
        headers={"User-Agent": f"skbiofuse/{__version__}"},
    )
    with TemporaryDirectory(dir=path.parent, prefix=".download-") as temporary_directory:
        registry = pooch.Pooch(
            temporary_directory, "", {path.name: checksum}, {path.name: url}, _RETRY_COUNT
        )
        processor = pooch.Decompress("bzip2") if is_bz2 else None
        # pooch's own file has mode 0600, so its content is copied into a new file.
        with (
            open(registry.fetch(path.name, processor, downloader), "rb") as source,
            open_atomic(path, "wb") as target,
        ):
            shutil.copyfileobj(source, target)
    return path
