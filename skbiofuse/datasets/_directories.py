"""Find samples in a directory per person."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import soundfile
from PIL import Image

from ..base import MODALITIES, InputError, printable
from ..io import VIDEO_SUFFIXES, list_files, video_modalities
from ._samples import Sample

_AUDIO_SUFFIXES = frozenset(
    {
        ".wav",
        ".flac",
        ".mp3",
        ".ogg",
        ".oga",
        ".opus",
        ".sph",
        ".m4a",
        ".aac",
        ".amr",
        ".wma",
        ".caf",
    }
)
_IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".gif", ".pgm", ".bmp", ".tif", ".tiff", ".webp", ".heic"}
)
# Subdirectories that sort files by kind. Any other subdirectory is a session.
_MODALITY_DIRECTORIES = {
    "video",
    *(word for modality in MODALITIES.values() for word in modality.words),
}
# One directory with such a name is no person: "session2", "day_3", "2026-03-02".
_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_SESSION_NAME = re.compile(
    r"(ses|sess|session|day|week|month|visit|take|trial|sample|rec|recording|enroll?ment)[-_. ]*\d+"
    r"|session[-_. ].*|(19|20)\d\d([-_.])[01]?\d(\3[0-3]?\d([-_t ].*)?)?"
    r"|[0-3]?\d[-_.][0-3]?\d[-_.](19|20)\d\d"
)
# These can be a person's name or number, so they count only if every directory has one.
_AMBIGUOUS_SESSION_NAME = re.compile(
    rf"(\d+[-_. ]*)?({_MONTH}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)[-_. \d]*"
    r"|(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|mon|tue|wed|thu|fri|sat|sun"
    r"|morning|afternoon|evening|night|first|second|third|old|new|home|office|phone|laptop|webcam"
    r"|20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([-_t]\d+)?"
)
_GIVEN_NAMES = frozenset({"april", "may", "june", "august", "jan", "jun", "sun", "mar"})


def read_directories(root: Path, person: str | None) -> list[Sample]:
    """Return the samples of each person's directory, or of ``root`` as that of one ``person``."""
    samples: list[Sample] = []
    unused_paths = []
    for directory in list_files(root) if person is None else [root]:
        if not directory.is_dir():
            unused_paths.append(directory)
            continue
        sessions: dict[str, list[tuple[Path, list[str]]]] = defaultdict(list)
        for file in _iterate_files(directory):
            relative_path = file.relative_to(directory)
            if modalities := _infer_modalities(file, relative_path):
                sessions[_get_session(relative_path)].append((file.absolute(), modalities))
            else:
                unused_paths.append(file)
        if not sessions:
            warnings.warn(f"{printable(directory)} holds no recording or image", stacklevel=3)
        for session, files in sessions.items():
            labels = {"person": person or directory.name, "session": session or None}
            samples += [labels | sample for sample in _pair_captures(files)]
    if person is None:
        _require_people(root, sorted({sample["person"] for sample in samples}))
    if unused_paths:
        names = ", ".join(map(printable, unused_paths[:3])) + (
            ", ..." if len(unused_paths) > 3 else ""
        )
        warnings.warn(
            f"left out {len(unused_paths)} file(s) that are no person's recording or image: "
            + names,
            stacklevel=3,
        )
    return samples


def find_unlisted_directories(root: Path, samples: list[Sample]) -> list[Path]:
    """Return the subdirectories of ``root`` whose captures are all absent from ``samples``."""
    listed = {Path(sample[name]) for sample in samples for name in MODALITIES if name in sample}
    parents = {path.parent for path in listed} | set(filter(Path.is_dir, listed))
    resolved = {path.resolve() for path in parents} | set(map(Path.absolute, parents))
    used = resolved.union(*(path.parents for path in resolved))
    suffixes = _AUDIO_SUFFIXES | _IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return [
        directory
        for directory in list_files(root)
        if directory.is_dir()
        and used.isdisjoint({directory.absolute(), directory.resolve()})
        and any(file.suffix.lower() in suffixes for file in _iterate_files(directory))
    ]


def _require_people(root: Path, names: list[str]) -> None:
    """Refuse a directory that holds one person's files or sessions, not a directory per person."""
    session_names = [
        name
        for name in names
        if _is_modality_directory(name) or _SESSION_NAME.fullmatch(name.lower())
    ]
    lower = {name.lower() for name in names}
    if all(map(_AMBIGUOUS_SESSION_NAME.fullmatch, lower)) and not lower <= _GIVEN_NAMES:
        session_names = names
    if session_names or not names:
        cause = (
            f", but {session_names[0]!r} looks like a session or a kind of file" if names else ""
        )
        raise InputError(
            f"{root}: expected a directory per person, such as {root / 'NAME'}, with recordings, "
            f"photos or videos in it{cause}. If this is one person's directory, give their name as "
            "person= (--name on the command line). A manifest can give people any names"
        )


def _is_modality_directory(name: str) -> bool:
    return name.lower().rstrip("s") in _MODALITY_DIRECTORIES


def _iterate_files(directory: Path) -> Iterator[Path]:
    for entry in list_files(directory):
        yield from _iterate_files(entry) if entry.is_dir() else [entry]


def _get_session(relative_path: Path) -> str:
    return "/".join(name for name in relative_path.parts[:-1] if not _is_modality_directory(name))


def _infer_modalities(file: Path, relative_path: Path) -> list[str]:
    """Return the modalities of ``file``, at ``relative_path`` in a person's directory."""
    if file.suffix.lower() in VIDEO_SUFFIXES:
        media = [MODALITIES[name].medium for name in video_modalities(file)]
    else:
        media = _infer_media(file)
    modalities = []
    for medium in media:
        kinds = {name: kind for name, kind in MODALITIES.items() if kind.medium == medium}
        named = [
            n
            for n, kind in kinds.items()
            if not kind.is_default and n in str(relative_path).lower()
        ]
        modalities += named or [name for name, kind in kinds.items() if kind.is_default]
    return modalities


def _infer_media(file: Path) -> list[Any]:
    """Return ``audio`` or ``image``, by suffix if possible, so that a damaged file is reported."""
    if file.suffix.lower() in _AUDIO_SUFFIXES:
        return ["audio"]
    if file.suffix.lower() in _IMAGE_SUFFIXES:
        return ["image"]
    try:
        Image.open(file).close()
    except Image.DecompressionBombError:
        pass  # an image, which its reader will refuse
    except OSError:
        try:
            soundfile.info(file)
        except soundfile.LibsndfileError, TypeError:
            return []
        return ["audio"]
    return ["image"]


def _pair_captures(files: list[tuple[Path, list[str]]]) -> list[Sample]:
    """Join captures of one name into a sample, then the rest in order; each is used once."""
    named: dict[str, list[Sample]] = defaultdict(list)
    for file, modalities in files:
        same_name = named[file.stem]
        if not same_name or same_name[-1].keys() & modalities:
            same_name.append({})
        same_name[-1].update(dict.fromkeys(modalities, os.fspath(file)))
    samples = []
    single: dict[str, list[str]] = defaultdict(list)
    for sample in (sample for same_name in named.values() for sample in same_name):
        if len(sample) > 1:
            samples.append(sample)
        else:
            ((modality, capture),) = sample.items()
            single[modality].append(capture)
    return samples + [dict(zip(single, row, strict=True)) for row in zip_longest(*single.values())]
