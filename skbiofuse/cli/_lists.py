"""The lists of samples that go with a trial list: manifests, Bob's, Kaldi's and CN-Celeb's."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import pandas as pd
from PIL import Image

from ..base import MODALITIES, InputError
from ..datasets import load_people
from ..io import VIDEO_SUFFIXES, video_modalities

_HEAD_LINE_COUNT = 20


@dataclass(frozen=True)
class SampleListReader:
    """Reads lists as tables of samples, with the columns ``id`` and ``person`` where known.

    A path in any list but a manifest is relative to ``root`` and gains ``extension``.
    ``modalities`` are the kinds of capture to keep; all if it is empty.
    """

    root: Path
    extension: str
    modalities: tuple[str, ...]

    def read(self, path: Path) -> pd.DataFrame:
        """Read a Kaldi directory, an id list, one of Bob's lists, or what `load_people` reads."""
        if (path / "wav.scp").is_file():
            path /= "wav.scp"
        if path.is_file():
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                head = list(islice(file, _HEAD_LINE_COUNT))
            if header := _find_bob_header(head):
                return self._read_bob_list(path, *header)
            if path.suffix == ".scp" or _is_id_list(head):
                return self._read_id_list(path)
        people = load_people(path, self.modalities or None)
        table = people.data.assign(person=people.target)
        # Without an id, a sample is named by its first file, relative to the manifest.
        files = table.filter(list(MODALITIES)).bfill(axis=1).iloc[:, 0]
        directory = path if path.is_dir() else path.parent
        return table.set_axis([Path(os.path.relpath(file, directory)).as_posix() for file in files])

    def read_files(self, names: Iterable[str], source: Path) -> pd.DataFrame:
        """Return a sample for each file that the list ``source`` names, indexed by those names."""
        names = list(names)
        paths = [self.root / (name.replace("\\", "/") + self.extension) for name in names]
        if missing_paths := [path for path in paths if not path.exists()]:
            raise InputError(
                f"{source}: {len(missing_paths)} of its {len(paths)} files do not exist, such as "
                f"{missing_paths[0]}. Paths start from --root and gain --extension; if the names "
                "are not paths, list their samples with --enrolment and --probes"
            )
        samples = [dict.fromkeys(self._infer_modalities(path), os.fspath(path)) for path in paths]
        table = pd.DataFrame(samples, index=names, dtype=object)
        if missing_modalities := [name for name in self.modalities if name not in table]:
            raise InputError(f"{source}: holds no {' or '.join(missing_modalities)} captures")
        return table[list(self.modalities)] if self.modalities else table

    def _infer_modalities(self, path: Path) -> list[str]:
        """Return a file's modalities from its suffix, unless only one is requested."""
        if len(self.modalities) == 1:
            return list(self.modalities)
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return video_modalities(path)
        is_image = path.is_dir() or path.suffix.lower() in Image.registered_extensions()
        medium = "image" if is_image else "audio"
        return [name for name, m in MODALITIES.items() if m.medium == medium and m.is_default]

    def _read_bob_list(self, path: Path, header_index: int, separator: str) -> pd.DataFrame:
        try:
            rows = pd.read_csv(
                path, sep=separator, skiprows=header_index, dtype=str, na_filter=False, header=None
            ).map(str.strip)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        table = rows[1:].set_axis(rows.iloc[0].str.lower(), axis=1)
        table = table[(table != "").any(axis=1)]
        if table.empty or table.columns[table.columns != ""].has_duplicates:
            raise InputError(f"{path}: it lists no samples, or has two columns of one name")
        file_column = "path" if "path" in table else "key"
        roles = {file_column: "file", "subject_id": "person", "template_id": "id"}
        for column in table.columns.intersection(list(roles)):
            if (is_blank := table[column] == "").any():
                raise InputError(f"{path}: sample {is_blank.argmax() + 1} has no {column}")
        labels = {role: table[name].to_numpy() for name, role in roles.items() if name in table}
        return self.read_files(labels.pop("file"), path).assign(**labels)

    def _read_id_list(self, path: Path) -> pd.DataFrame:
        """Read lines of an id and a path. Outside ``wav.scp``, a model's id may repeat."""
        if path.with_name("segments").exists():
            raise InputError(f"{path}: Kaldi's segments are not read; cut them into files first")
        ids, files = zip(*_read_key_values(path, allow_repeats=path.suffix != ".scp"), strict=True)
        if commands := [name for name, file in zip(ids, files, strict=True) if file.endswith("|")]:
            raise InputError(
                f"{path}: {commands[0]!r} is a command, and none is run; give its file"
            )
        table = self.read_files(files, path).assign(id=ids)
        if not (utt2spk := path.with_name("utt2spk")).exists():
            return table
        speakers = dict(_read_key_values(utt2spk, allow_repeats=False))
        if unknown_ids := [name for name in ids if name not in speakers]:
            raise InputError(f"{utt2spk}: it has no line for {unknown_ids[0]!r}")
        return table.assign(person=[speakers[name] for name in ids])


def _find_bob_header(lines: list[str]) -> tuple[int, str] | None:
    """Return the index of the header of one of Bob's lists, and its separator."""
    for (index, line), separator in product(enumerate(lines), ",;\t"):
        names = {name.strip().strip('"').lower() for name in line.split(separator)}
        if "subject_id" in names and names & {"path", "key"} and "person" not in names:
            return index, separator
    return None


def _is_id_list(lines: list[str]) -> bool:
    """Return whether the lines are an id, white space and a path, under no manifest header."""
    has_header = any(re.search(r'(^|[,;\t])[" ]*person[" ]*([,;\t]|$)', x, re.I) for x in lines)
    first_line = next(filter(None, map(str.strip, lines)), "")
    return not has_header and bool(re.fullmatch(r"[^\s,;]+\s+[^,;]+", first_line))


def _read_key_values(path: Path, allow_repeats: bool) -> list[list[str]]:
    """Read lines of a key, white space and a value."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    rows = {n: line.strip().split(maxsplit=1) for n, line in enumerate(lines, 1) if line.strip()}
    keys: set[str] = set()
    for number, (key, *values) in rows.items():
        if not values or (key in keys and not allow_repeats):
            raise InputError(f"{path}: line {number} needs an id of its own, and then a value")
        keys.add(key)
    if not rows:
        raise InputError(f"{path}: lists no samples")
    return list(rows.values())
