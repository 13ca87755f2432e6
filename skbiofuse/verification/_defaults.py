"""The parts of the default Verifier. After changing one, rebuild its world model."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from ..base import check_modalities
from ..face import (
    EyeVisibilityTransformer,
    FaceAligner,
    FaceDegrader,
    FaceHOGTransformer,
    FaceQualityTransformer,
    RegionWhitener,
)
from ..profile import ProfileTransformer
from ..scoring import (
    ChamferScorer,
    CohortCosineScorer,
    ModelMatchTransformer,
    SupervectorTransformer,
)
from ..speech import (
    MFCCTransformer,
    SpeechBandwidthTransformer,
    SpeechClarityTransformer,
    SpeechDegrader,
)

type Parts = dict[str, list[tuple[str, Any, Any]]]


def default_parts(modalities: Iterable[str]) -> Parts:
    """Return the default Verifier's parts, unfitted.

    Parameters
    ----------
    modalities : iterable of str
        The columns to serve, of ``"audio"``, ``"face"`` and ``"profile"``.

    Returns
    -------
    dict
        The Verifier's parameters ``experts``, ``quality`` and ``degraders``.
    """
    parts: Parts = {"experts": [], "quality": [], "degraders": []}
    builders = {
        "face": _make_face_parts,
        "audio": _make_speech_parts,
        "profile": _make_profile_parts,
    }
    requested = check_modalities(modalities)
    for column in (column for column in builders if column in requested):
        for key, entries in builders[column]().items():
            parts[key] += [(name, estimator, column) for name, estimator in entries.items()]
    return parts


def _make_face_parts() -> dict[str, dict[str, Any]]:
    steps = [
        ("aligner", FaceAligner()),
        ("features", FaceHOGTransformer()),
        ("embedder", RegionWhitener()),
        ("scorer", CohortCosineScorer(1.5)),
    ]
    return {
        "experts": {"face": Pipeline(steps)},
        "quality": {
            "image": make_pipeline(FaceAligner(), FaceQualityTransformer()),
            "eye_visibility": make_pipeline(FaceAligner(), EyeVisibilityTransformer()),
        },
        "degraders": {
            "face_degrader": make_pipeline(
                FaceAligner(),
                FaceDegrader(blur=0.025, shift=0, scale=0, rotation=0, relight=0.6, noise=0.025),
            )
        },
    }


def _make_speech_parts() -> dict[str, dict[str, Any]]:
    cepstra = MFCCTransformer(
        36,
        n_deltas=22,
        n_macv=0,
        pitch=True,
        vad_threshold=0.1,
        dynamic_range=80,
        mean_subtraction=0.75,
        n_filters=52,
        low_freq=40,
        high_freq=7800,
        preemphasis=0.9,
        frame_length=0.025,
        frame_step=0.0125,
    )
    # The low cepstra, their deltas and the pitch tell which sound is being spoken.
    embedder = SupervectorTransformer(view_features=(*range(12), *range(36, 42), 58, 59))
    steps = [("features", cepstra), ("embedder", embedder), ("scorer", CohortCosineScorer(1.0))]
    return {
        "experts": {"speech": Pipeline(steps)},
        "quality": {
            "sound": SpeechClarityTransformer(),
            "sound_match": make_pipeline(clone(cepstra), ModelMatchTransformer()),
            "sound_bandwidth": SpeechBandwidthTransformer(),
        },
        "degraders": {"speech_degrader": SpeechDegrader((-6.0, 32.0))},
    }


def _make_profile_parts() -> dict[str, dict[str, Any]]:
    return {"experts": {"profile": make_pipeline(ProfileTransformer(), ChamferScorer())}}
