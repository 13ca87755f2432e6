"""The VidTIMIT corpus, in its original layout."""

import json
import os
import tempfile
import zipfile
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import platformdirs
from sklearn.utils import Bunch

from ..base import InputError, progress
from ..io import download_file, list_files
from ._samples import Sample, to_bunch

_RECORD_URL = "https://zenodo.org/api/records/158963"
# A person's ten sentences, in plain string order, were recorded in these sessions.
_SESSIONS = (1, 1, 1, 1, 1, 1, 2, 2, 3, 3)


def is_vidtimit(root: str | os.PathLike[str]) -> bool:
    """Return whether ``root`` has VidTIMIT's layout: ``<id>/audio/sa1.wav``, ``<id>/video/sa1/``.

    Parameters
    ----------
    root : path
        The directory of people.

    Returns
    -------
    bool
        True if any person's directory has that layout.
    """
    return any(
        (path.parents[1] / "video" / path.stem).is_dir()
        for path in Path(root).glob("*/audio/sa[12].wav")
    )


def load_vidtimit(root: str | os.PathLike[str]) -> Bunch:
    """List the sentences of VidTIMIT, with their sessions.

    The corpus is by Conrad Sanderson; its terms ask for research use and a citation. This
    loader follows the published layout and has been run on a generated miniature only.

    Parameters
    ----------
    root : path
        The directory of people: ``<id>/audio/<sentence>.wav`` and ``<id>/video/<sentence>/001``,
        ``002``, ... The head turns, which have no sound, are left out.

    Returns
    -------
    Bunch
        As from `load_people`; ``session`` is 1, 2 or 3, and a face is a directory of frames.
    """
    if not is_vidtimit(root):
        raise InputError(f"{root}: not VidTIMIT; expected <id>/audio/sa1.wav and <id>/video/sa1/")
    return to_bunch(read_vidtimit(Path(root)))


def vidtimit_impostors(people: Any, count: int | None = None) -> list[str]:
    """Choose the people who are never enrolled: as many women as men.

    Sanderson and Paliwal (2003) use four of each, and do not say which. These are the last of
    each sex in alphabetical order. VidTIMIT's identifiers start with ``f`` or ``m``.

    Parameters
    ----------
    people : array-like of str
        VidTIMIT's identifiers, such as the ``target`` that `load_vidtimit` returns.
    count : int, optional
        How many to choose. By default a fifth of the people, which is 8 of all 43.

    Returns
    -------
    list of str
        Sorted identifiers, for the ``strangers`` of ``evaluation.strangers_protocol``.

    Examples
    --------
    >>> vidtimit_impostors(["fadg0", "faks0", "mabw0", "mbdg0", "mbjk0"], 2)
    ['faks0', 'mbjk0']
    """
    names = sorted(set(map(str, people)), reverse=True)
    women, men = ([name for name in names if name.startswith("f") == f] for f in (True, False))
    interleaved = [name for pair in zip_longest(men, women) for name in pair if name]
    return sorted(interleaved[: len(names) // 5 if count is None else count])


def read_vidtimit(root: Path) -> list[Sample]:
    """Return a sample per sentence."""
    samples = []
    for person in filter(Path.is_dir, list_files(root.absolute())):
        recordings = list_files(person / "audio") if (person / "audio").is_dir() else []
        sentences = sorted(path.stem for path in recordings if path.suffix == ".wav")
        if len(sentences) != len(_SESSIONS):
            raise InputError(
                f"{person / 'audio'}: {len(sentences)} sentences, but VidTIMIT has "
                f"{len(_SESSIONS)} a person, and their order gives the sessions"
            )
        for sentence, session in zip(sentences, _SESSIONS, strict=True):
            audio, face = person / "audio" / f"{sentence}.wav", person / "video" / sentence
            if not face.is_dir():
                raise InputError(f"{face}: the sentence's directory of frames is missing")
            samples.append(
                {"person": person.name, "session": session, "audio": str(audio), "face": str(face)}
            )
    return samples


def fetch_vidtimit(
    data_home: str | os.PathLike[str] | None = None,
    people: Sequence[str] | None = None,
    record_url: str = _RECORD_URL,
) -> Bunch:
    """Download VidTIMIT (3.2 GB), check it against its record's checksums, and load it.

    People who are already there are not fetched again, so an interrupted call resumes. This
    has been run against a local imitation of the Zenodo record only, never against Zenodo.

    Parameters
    ----------
    data_home : path, optional
        Where to keep the corpus. Default: ``skbiofuse/vidtimit`` in the user's cache directory.
    people : sequence of str, optional
        Identifiers to fetch, such as ``["fadg0"]``. Default: all 43.
    record_url : str, optional
        The Zenodo record that lists one ``<id>.zip`` a person; change it for a mirror.

    Returns
    -------
    Bunch
        As from `load_vidtimit`.
    """
    root = Path(data_home or platformdirs.user_cache_path("skbiofuse") / "vidtimit")
    downloads = root / ".downloads"
    if not (record := downloads / "record.json").is_file():
        download_file(record_url, record)
    try:
        archives = {
            Path(file["key"]).stem: (file["links"]["self"], file["checksum"])
            for file in json.loads(record.read_bytes())["files"]
            if file["key"].endswith(".zip")
        }
    except (ValueError, KeyError, TypeError) as error:
        record.unlink()
        raise InputError(f"{record_url}: not a Zenodo record with a list of files") from error
    requested = sorted(archives) if people is None else list(people)
    if unknown := [person for person in requested if person not in archives]:
        raise InputError(f"{unknown[0]!r} is not in VidTIMIT; it has {', '.join(sorted(archives))}")
    for person in progress([name for name in requested if not (root / name).is_dir()], "VidTIMIT"):
        url, checksum = archives[person]
        archive = download_file(url, downloads / f"{person}.zip", checksum)
        # Extract and then rename, so that a person's directory is complete or absent.
        with (
            zipfile.ZipFile(archive) as zip_file,
            tempfile.TemporaryDirectory(dir=downloads) as temporary_directory,
        ):
            zip_file.extractall(temporary_directory)
            Path(temporary_directory, person).rename(root / person)
        archive.unlink()
    return to_bunch([sample for sample in read_vidtimit(root) if sample["person"] in requested])
