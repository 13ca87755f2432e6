"""The most accurate system: two pretrained networks on the default's back end."""

import os
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from ..base import check_modalities
from ..face import EyeVisibilityTransformer, FaceQualityTransformer
from ..neural import (
    CAMPlusPlusEmbedder,
    DlibFaceEmbedder,
    MiniFASNetDetector,
    PhotoDegrader,
    YuNetDetector,
)
from ..scoring import CohortCosineScorer, DistinctivenessTransformer, SessionCompensator
from ..speech import SpeechBandwidthTransformer, SpeechClarityTransformer, SpeechDegrader
from ..verification import Verifier, make_default_fusion


def pretrained(
    modalities: str | Sequence[str] = ("audio", "face"),
    weights: str | os.PathLike[str] | None = None,
    *,
    anti_spoofing: bool = False,
    providers: Sequence[Any] | None = None,
    **options: Any,
) -> Verifier:
    """Return a Verifier of dlib's face network, on faces that YuNet finds, and CAM++ for voices.

    A world model ships for it, so it enrols one person from one sample, and matches two samples
    with no fitting. It needs the ``pretrained`` extra.

    Parameters
    ----------
    modalities : str or sequence of str, default=("audio", "face")
        The columns to use. Either works alone.
    weights : path, optional
        The directory that holds the networks' files. By default, the one that the environment
        variable ``SKBIOFUSE_WEIGHTS`` names, or else the user's cache, which is filled from the
        networks' makers on first use.
    anti_spoofing : bool, default=False
        Reject printed and displayed faces with `MiniFASNetDetector`, as the countermeasure
        ``face_pad``. Probes must then be uncropped colour frames.
    providers : list, optional
        ONNX Runtime's execution providers for every network, such as
        ``["CUDAExecutionProvider"]``.
    **options
        Other parameters of Verifier, such as ``target_far``. ``max_expert_far`` is 0.05.

    Returns
    -------
    Verifier
        Unfitted. Its experts are named ``face`` and ``speech``, with the steps ``network``,
        ``compensator`` and ``scorer``.

    Examples
    --------
    >>> pretrained("face").experts[0][1]["network"]
    DlibFaceEmbedder()
    """
    modalities = check_modalities(modalities)
    if unsupported := set(modalities) - {"audio", "face"}:
        raise ValueError(f"there is no pretrained network for {min(unsupported)!r} captures")
    face, voice, detector = (
        network(weights, providers=providers)
        for network in (DlibFaceEmbedder, CAMPlusPlusEmbedder, YuNetDetector)
    )
    parts: dict[str, list[tuple[str, Any, str]]] = {
        "experts": [
            ("face", make_network_expert(face, n_nuisance=10, adaptation=0.0), "face"),
            ("speech", make_network_expert(voice, n_nuisance=30, adaptation=0.3), "audio"),
        ],
        "quality": [
            ("face_distinctiveness", _make_distinctiveness(face), "face"),
            ("image", make_pipeline(detector, FaceQualityTransformer()), "face"),
            ("eye_visibility", make_pipeline(clone(detector), EyeVisibilityTransformer()), "face"),
            ("speech_distinctiveness", _make_distinctiveness(voice), "audio"),
            ("sound", SpeechClarityTransformer(), "audio"),
            ("sound_bandwidth", SpeechBandwidthTransformer(), "audio"),
        ],
        "degraders": [
            ("face_degrader", PhotoDegrader(), "face"),
            ("speech_degrader", SpeechDegrader(), "audio"),
        ],
    }
    parameters: dict[str, Any] = {
        key: [entry for entry in entries if entry[2] in modalities]
        for key, entries in parts.items()
    }
    parameters |= {"fusion": make_default_fusion(), "max_expert_far": 0.05, "n_copies": 2}
    verifier = Verifier(**parameters | options)
    if anti_spoofing:
        if "face" not in modalities:
            raise ValueError(
                f"anti_spoofing needs 'face' captures; the modalities are {modalities}"
            )
        entry = ("face_pad", MiniFASNetDetector(weights, providers=providers), "face")
        verifier.countermeasures = [*(verifier.countermeasures or []), entry]
    return verifier


def make_network_expert(network: Any, n_nuisance: int, adaptation: float = 0.0) -> Pipeline:
    """Return an expert that scores a network's embeddings by their compensated cosine."""
    return Pipeline(
        [
            ("network", network),
            ("compensator", SessionCompensator(n_nuisance)),
            ("scorer", CohortCosineScorer(adaptation)),
        ]
    )


def _make_distinctiveness(network: Any) -> Pipeline:
    return make_pipeline(clone(network), DistinctivenessTransformer())
