"""Load people from files, and write them to files."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import soundfile
from PIL import Image
from skimage.util import img_as_ubyte
from sklearn.utils import Bunch

from ..base import MODALITIES, InputError, check_modalities, check_new_names, is_missing, printable
from ..io import load_images, read_audio
from ._directories import find_unlisted_directories, read_directories
from ._manifest import read_manifest, write_manifest
from ._samples import to_bunch
from ._synthetic_voice import SAMPLE_RATE
from ._vidtimit import is_vidtimit, read_vidtimit


def load_people(
    path: str | os.PathLike[str],
    modalities: str | Sequence[str] | None = None,
    person: str | None = None,
) -> Bunch:
    """List people's recordings and photos from a manifest or a directory per person.

    Parameters
    ----------
    path : path
        A CSV manifest with the columns ``person``, optionally ``session``, and any of ``audio``,
        ``face``, ``profile`` and ``video``; a directory that holds a ``manifest.csv``; a copy of
        VidTIMIT; or a directory with a directory per person. There, subdirectories are sessions, an
        image with "profile" in its name is a side view, and a video supplies voice and face. Files
        of one name form a sample, the rest are paired in order, and unpaired ones stand alone.
    modalities : str or sequence of {"audio", "face", "profile"}, optional
        Keep only these columns, and the samples that have one of them. Default: all found.
    person : str, optional
        Read ``path`` as the directory of this one person.

    Returns
    -------
    Bunch
        ``data`` is a DataFrame with a row per sample: ``session`` if known, a path or None for
        each modality, then a manifest's other columns as text. ``target`` names each row's person.

    Raises
    ------
    InputError
        If a listed file is missing, the directories are sessions rather than people, or ``path`` is
        a directory whose manifest leaves out one of its subdirectories.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skbiofuse.datasets import make_people
    >>> with TemporaryDirectory() as directory:
    ...     people = load_people(write_people(make_people(2, 2), directory))
    >>> list(people.data), people.target.tolist()
    (['session', 'audio', 'face'], ['p01', 'p01', 'p02', 'p02'])
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if person is not None:
        if not (person and path.is_dir()):
            raise InputError(f"{path}: one person needs a name and a directory of their files")
        samples = read_directories(path, person)
    elif not path.is_dir():
        samples = read_manifest(path)
    elif (path / "manifest.csv").is_file():
        samples = read_manifest(path / "manifest.csv")
        if unlisted := find_unlisted_directories(path, samples):
            names = ", ".join(printable(directory.name) for directory in unlisted)
            raise InputError(
                f"{path}: its manifest.csv lists nothing from {names}. Add rows for those files, "
                "or give the path of the manifest itself to leave them out"
            )
    else:
        samples = read_vidtimit(path) if is_vidtimit(path) else read_directories(path, None)
    if modalities is not None:
        requested = check_modalities(modalities)
        if absent := [name for name in requested if not any(row.get(name) for row in samples)]:
            raise InputError(f"{path}: holds no {' or '.join(absent)} captures")
        excluded = dict.fromkeys(set(MODALITIES) - set(requested))
        samples = [row | excluded for row in samples if any(map(row.get, requested))]
    if not samples:
        raise InputError(f"{path}: lists no samples")
    return to_bunch(samples)


def write_people(people: Bunch, folder: str | os.PathLike[str]) -> Path:
    """Write people as a directory each of WAV and PNG files, with a manifest.

    Parameters
    ----------
    people : Bunch
        As from `make_people` or `load_people`. Other captures are encoded (audio at 16 kHz unless
        paired with its rate), and files are copied.
    folder : path
        The output directory, created if absent. It must be empty, and is emptied again if a
        write fails.

    Returns
    -------
    Path
        The manifest, ``manifest.csv`` in ``folder``. Text that a spreadsheet would run as a
        formula is written after an apostrophe, which `load_people` removes.

    Raises
    ------
    InputError
        If ``folder`` is not empty, or a name cannot be that of a directory.
    """
    directory = Path(folder)
    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory}: is not empty")
    table = people.data.reset_index(drop=True).astype(object)
    table.insert(0, "person", check_new_names([str(person) for person in people.target]))
    for person in table["person"].unique():
        if (
            Path(person).name != person
            or person.startswith(".")
            or person.lower() == "manifest.csv"
        ):
            raise InputError(f"{person!r} cannot be the name of a directory")
    numbers = table.groupby("person").cumcount() + 1
    stems = [f"{name}/{number:02}" for name, number in zip(table["person"], numbers, strict=True)]
    try:
        for modality in table.columns.intersection(list(MODALITIES)):
            table[modality] = [
                None if is_missing(cell) else _write_capture(cell, modality, directory, stem)
                for cell, stem in zip(table[modality], stems, strict=True)
            ]
        write_manifest(table, directory / "manifest.csv")
    except BaseException:  # `load_people` would read the partial data set as a whole one
        for person in table["person"].unique():
            shutil.rmtree(directory / person, ignore_errors=True)
        raise
    return directory / "manifest.csv"


def _write_capture(cell: Any, modality: str, directory: Path, name: str) -> str:
    """Write one capture, and return its path within ``directory``."""
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    name += "" if MODALITIES[modality].is_default else f"_{modality}"
    if isinstance(cell, str | os.PathLike):
        name += Path(cell).suffix
        (shutil.copytree if os.path.isdir(cell) else shutil.copyfile)(cell, directory / name)
    elif MODALITIES[modality].medium == "audio":
        name += ".wav"
        soundfile.write(directory / name, *read_audio(cell, SAMPLE_RATE))
    else:  # several frames make an animated PNG
        name += ".png"
        frames = load_images(cell, color=getattr(cell, "ndim", None) != 2)
        first, *other_frames = (Image.fromarray(img_as_ubyte(frame)) for frame in frames)
        first.save(directory / name, save_all=bool(other_frames), append_images=other_frames)
    return name
