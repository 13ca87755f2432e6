"""The published weights of the built-in networks: their lookup and their download."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ..base import InputError, check_option
from ..io import download_file
from ._weights import WeightFile, compute_checksum

WEIGHTS_VARIABLE = "SKBIOFUSE_WEIGHTS"
type Directory = str | os.PathLike | None


class PublishedFile(NamedTuple):
    """A weights file as its makers publish it; ``bz2_sha256`` is set if they compress it."""

    modality: str
    sha256: str
    url: str
    licence: str
    bz2_sha256: str | None = None


CAMPPLUS = "campplus_cn_en_common.pt"
YUNET = "yunet_n_dynamic.onnx"
DLIB_RESNET = "dlib_face_recognition_resnet_model_v1.dat"
MINIFASNET_V2 = "2.7_80x80_MiniFASNetV2.pth"
MINIFASNET_V1SE = "4_0_0_80x80_MiniFASNetV1SE.pth"
_MINIFASNET_URL = (
    "https://github.com/minivision-ai/Silent-Face-Anti-Spoofing"
    "/raw/b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models"
)

FILES = {
    CAMPPLUS: PublishedFile(
        "audio",
        "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
        "https://modelscope.cn/models/iic/speech_campplus_sv_zh_en_16k-common_advanced"
        f"/resolve/v1.0.0/{CAMPPLUS}",
        "3D-Speaker's CAM++; Apache-2.0",
    ),
    YUNET: PublishedFile(
        "face",
        "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
        "https://github.com/ShiqiYu/libfacedetection.train"
        f"/raw/dca340aa082c71081a68d17db8e58b33a58a914b/onnx/{YUNET}",
        "Shiqi Yu's YuNet; BSD-3-Clause",
    ),
    DLIB_RESNET: PublishedFile(
        "face",
        "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
        "https://github.com/davisking/dlib-models"
        f"/raw/4af9b776281dd7d6e2e30d4a2d40458b1e254e40/{DLIB_RESNET}.bz2",
        "Davis King's dlib-models; public domain, trained in part on non-commercial data",
        "abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
    ),
    MINIFASNET_V2: PublishedFile(
        "face",
        "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
        f"{_MINIFASNET_URL}/{MINIFASNET_V2}",
        "Minivision's MiniFASNet; Apache-2.0",
    ),
    MINIFASNET_V1SE: PublishedFile(
        "face",
        "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990",
        f"{_MINIFASNET_URL}/{MINIFASNET_V1SE}",
        "Minivision's MiniFASNet; Apache-2.0",
    ),
}


def fetch_weights(
    folder: Directory = None, modalities: str | Sequence[str] = ("audio", "face")
) -> list[Path]:
    """Download the weights of the built-in networks from their makers.

    A file that is already there with the right checksum is kept. For each other file, its
    licence and a progress bar are printed to standard error.

    Parameters
    ----------
    folder : path, optional
        The output directory. By default, ``SKBIOFUSE_WEIGHTS``, or else the user's cache.
    modalities : str or sequence of str, default=("audio", "face")
        The networks to fetch: ``"audio"`` for CAM++, and ``"face"`` for the face networks.

    Returns
    -------
    list of Path
        The files.

    Raises
    ------
    InputError
        If a download fails or has the wrong checksum. The message says which files to put where.
    """
    modalities = [modalities] if isinstance(modalities, str) else modalities
    for modality in modalities:
        check_option(modality, "modalities", ("audio", "face"))
    names = [name for name, file in FILES.items() if file.modality in modalities]
    directory = _get_user_directory(folder) or _get_cache_directory()
    _download_missing(directory, names)
    return [directory / name for name in names]


def find_weights(names: Sequence[str], directory: Directory) -> tuple[WeightFile, ...]:
    """Find published files in ``directory``, else in ``SKBIOFUSE_WEIGHTS``, else in the cache.

    Only the cache is filled by downloading. A directory that the user chose is never written to.

    Parameters
    ----------
    names : sequence of str
        Keys of ``FILES``.
    directory : path or None
        The estimator's parameter.

    Returns
    -------
    tuple of WeightFile
        Each file's path and verified checksum.

    Raises
    ------
    InputError
        If a file is absent from a chosen directory, has the wrong checksum, or cannot be fetched.
    """
    if (directory := _get_user_directory(directory)) is None:
        _download_missing(directory := _get_cache_directory(), names)
    elif missing := _list_missing(directory, names):
        path = directory / missing[0]
        cause = "there is no such file of weights"
        if path.is_file():
            cause = "the file is damaged, or holds other weights than the makers' (wrong checksum)"
        raise InputError(
            f"{path}: {cause}. Run 'skbiofuse fetch {directory}', or "
            f"{_format_manual_steps(directory, missing)}"
        )
    return tuple(WeightFile(str(directory / name), FILES[name].sha256) for name in names)


def find_fitted_weights(
    names: Sequence[str], recorded: tuple[WeightFile, ...], directory: Directory
) -> tuple[WeightFile, ...]:
    """Find the published files of a fitted estimator, which may come from another machine.

    Each file is taken from its recorded path, else from beside a recorded file or from
    ``directory``, else as by `find_weights` with no directory.

    Parameters
    ----------
    names : sequence of str
        Keys of ``FILES``. The last is the network whose output may have been stored.
    recorded : tuple of WeightFile
        The estimator's ``weights_``.
    directory : path or None
        The estimator's parameter.

    Returns
    -------
    tuple of WeightFile
        Each file's path and checksum.

    Raises
    ------
    InputError
        If the estimator was fitted with other weights, or a file cannot be found.
    """
    if recorded[-1].sha256 != FILES[names[-1]].sha256:
        raise InputError(
            f"{recorded[-1].source}: people were enrolled with other weights than the makers'"
        )
    existing = {file.sha256: file for file in recorded if os.path.isfile(file.source)}
    directories = [Path(file.source).parent for file in recorded]
    directories += [Path(directory).expanduser()] if directory else []

    def find_file(name: str) -> WeightFile:
        candidates = (path for path in directories if not _list_missing(path, [name]))
        return existing.get(FILES[name].sha256) or find_weights([name], next(candidates, None))[0]

    return tuple(map(find_file, names))


def _get_user_directory(directory: Directory) -> Path | None:
    directory = directory or os.environ.get(WEIGHTS_VARIABLE)
    return Path(os.path.abspath(os.path.expanduser(directory))) if directory else None


def _get_cache_directory() -> Path:
    return platformdirs.user_cache_path("skbiofuse", appauthor=False) / "weights"


def _list_missing(directory: Path, names: Sequence[str]) -> list[str]:
    """Return the names of the files that ``directory`` does not hold with the right checksum."""
    return [
        name
        for name in names
        if not (path := directory / name).is_file()
        or compute_checksum(str(path)) != FILES[name].sha256
    ]


def _download_missing(directory: Path, names: Sequence[str]) -> None:
    for name in _list_missing(directory, names):
        file = FILES[name]
        print(f"Downloading {name} ({file.licence}) to {directory}", file=sys.stderr)
        try:
            checksum = file.bz2_sha256 or file.sha256
            download_file(file.url, directory / name, checksum, is_bz2=bool(file.bz2_sha256))
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot download {name}: {error}\nTry again, or "
                f"{_format_manual_steps(directory, _list_missing(directory, names))}\n"
                f"To keep them in another directory, set {WEIGHTS_VARIABLE}."
            ) from error


def _format_manual_steps(directory: Path, names: Sequence[str]) -> str:
    lines = [
        f"  {name}, {'unpacked ' * bool(FILES[name].bz2_sha256)}from {FILES[name].url}"
        for name in names
    ]
    return "\n".join([f"put these files in {directory}:", *lines])
