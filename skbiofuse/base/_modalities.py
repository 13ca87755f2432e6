"""The table of modalities, which the loaders, the commands and the recipes all read."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ._errors import check_option


class _Modality(NamedTuple):
    """How one kind of capture is stored, named and described."""

    medium: Literal["audio", "image"]
    words: tuple[str, ...]  # synonyms in the names of columns and directories
    # True if every file of its medium, and every video, supplies it. Otherwise a file supplies
    # it only when the modality's name is part of the file's path.
    is_default: bool
    description: str  # the help of its command-line option


# Append new modalities at the end: the order determines the columns and make_people's seeds.
MODALITIES = {
    "audio": _Modality(
        "audio", ("audio", "voice", "speech", "recording"), True, "A recording of the voice."
    ),
    "face": _Modality(
        "image",
        ("face", "photo", "image", "picture"),
        True,
        "A photo, video or folder of frames of the face.",
    ),
    "profile": _Modality("image", ("profile",), False, "A photo of the head from the side."),
}


def check_modalities(modalities: str | Iterable[str]) -> list[str]:
    """Check the names of one or more modalities.

    Parameters
    ----------
    modalities : str or iterable of str
        Keys of ``MODALITIES``: ``"audio"``, ``"face"`` or ``"profile"``.

    Returns
    -------
    list of str
        Each modality once, in the order of ``MODALITIES``.

    Raises
    ------
    ValueError
        If there is none, or one is unknown.
    """
    requested_names = [modalities] if isinstance(modalities, str) else list(modalities)
    for modality in requested_names or [None]:  # type: ignore[list-item]
        check_option(modality, "each of modalities", MODALITIES)
    return [modality for modality in MODALITIES if modality in requested_names]
