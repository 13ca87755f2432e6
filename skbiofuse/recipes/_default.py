"""The system that needs no download."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator

from ..neural import CallableEmbedder, PhotoDegrader
from ..verification import Verifier, default_parts, make_default_fusion
from ._pretrained import make_network_expert


def default(
    modalities: Sequence[str] = ("audio", "face"),
    face_embedder: Any = None,
    speech_embedder: Any = None,
    **options: Any,
) -> Verifier:
    """Return the default Verifier with its parts explicit, so that a search can reach them.

    Parameters
    ----------
    modalities : str or sequence of str, default=("audio", "face")
        The columns to use, of ``"audio"``, ``"face"`` and ``"profile"``.
    face_embedder : embedder or callable, optional
        A network to be the expert ``"face"``, in the classical one's place. It sees whole photos
        in colour: a callable takes an RGB uint8 image and gives a vector, or None for no face.
    speech_embedder : embedder or callable, optional
        A network to be the expert ``"speech_network"``, beside the classical ``"speech"``.
        A callable takes mono float32 samples at 16 kHz and gives a vector.
    **options
        Other parameters of Verifier, such as ``target_far``.

    Returns
    -------
    Verifier
        Unfitted.

    Examples
    --------
    >>> verifier = default(["audio", "face"], speech_embedder=lambda samples: samples[:100])
    >>> [name for name, _, _ in verifier.experts]
    ['face', 'speech', 'speech_network']
    """
    modalities = [modalities] if isinstance(modalities, str) else list(modalities)
    parts: dict[str, Any] = {**default_parts(modalities), "fusion": make_default_fusion()}
    verifier = Verifier(**parts | options)
    if face_embedder is not None:
        network = _check_embedder(face_embedder, "face_embedder", "face", modalities)
        verifier.set_params(face=make_network_expert(network, 8), face_degrader=PhotoDegrader())
    if speech_embedder is not None:
        network = _check_embedder(speech_embedder, "speech_embedder", "audio", modalities)
        expert = make_network_expert(network, 0, adaptation=0.3)
        verifier.experts = [*(verifier.experts or []), ("speech_network", expert, "audio")]
    return verifier


def _check_embedder(embedder: Any, name: str, column: str, modalities: list[str]) -> Any:
    if column not in modalities:
        raise ValueError(f"{name} needs {column!r} captures, but the modalities are {modalities}")
    if not isinstance(embedder, BaseEstimator):
        if not callable(embedder):
            raise TypeError(f"{name} must be an embedder or a callable; got {embedder!r}")
        embedder = CallableEmbedder(embedder, column)
    if (modality := getattr(embedder, "modality", column)) != column:
        raise ValueError(f"{name} must take {column} captures, but this one takes {modality}")
    return embedder
