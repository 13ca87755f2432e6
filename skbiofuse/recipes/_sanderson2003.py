"""The system of Sanderson and Paliwal (2003)."""

from sklearn.pipeline import Pipeline

from ..base import check_option
from ..face import EigenfaceTransformer, FaceCropper
from ..fusion import (
    NoiseAdaptiveFuser,
    PiecewiseLinearFuser,
    SigmoidOpinionMapper,
    WeightedSumFuser,
)
from ..scoring import CohortGMMScorer
from ..speech import MFCCTransformer, NoiseQualityTransformer
from ..verification import Verifier

_SPEECH, _QUALITY = 1, 2  # columns of the table of opinions, after the face
_FACE_SIZE = (56, 64)  # rows and columns
_MAX_FRAMES = 200  # of each video: all frames of a sentence of up to eight seconds


def sanderson2003(fusion: str = "piecewise") -> Verifier:
    """Return the face and voice system of Sanderson and Paliwal (2003), unfitted.

    Eigenfaces and MFCCs each go to cohort GMMs, a sigmoid maps the two opinions to [0, 1], and
    the threshold is set for equal errors on the enrolment data. ``Verifier.tune`` gives the
    paper's own tuning on test claims.

    Parameters
    ----------
    fusion : {"piecewise", "fixed", "adaptive"}, default="piecewise"
        The decision stage: the piece-wise linear classifier, or a weighted sum whose weights are
        fixed or follow the measured noise.

    Returns
    -------
    Verifier
        It takes the columns ``face`` and ``audio``. Its parts are named ``face`` and ``speech``
        (steps ``features`` and ``scorer``) and ``fusion`` (steps ``mapper`` and ``fuser``).

    References
    ----------
    Sanderson and Paliwal, "Structurally noise resistant classifier for multi-modal person
    verification", Pattern Recognition Letters 24, 3089-3099, 2003.

    Examples
    --------
    >>> sanderson2003("fixed").set_params(fusion__fuser__weights=(0.4, 0.6)).fusion["fuser"]
    WeightedSumFuser(weights=(0.4, 0.6))
    """
    fusers = {
        "fixed": WeightedSumFuser(),
        "adaptive": NoiseAdaptiveFuser(quality=_QUALITY, noisy=_SPEECH),
        "piecewise": PiecewiseLinearFuser(noisy=_SPEECH),
    }
    check_option(fusion, "fusion", fusers)
    fuser = fusers[fusion]
    face = Pipeline(
        [
            ("cropper", FaceCropper(size=_FACE_SIZE, max_frames=_MAX_FRAMES)),
            ("features", EigenfaceTransformer(size=_FACE_SIZE)),
            # Eight Gaussians from two seconds of video, but one for a handful of photos.
            ("scorer", CohortGMMScorer(frames_per_component=6)),
        ]
    )
    speech = Pipeline([("features", MFCCTransformer()), ("scorer", CohortGMMScorer())])
    return Verifier(
        experts=[("face", face, "face"), ("speech", speech, "audio")],
        quality=[("clarity", NoiseQualityTransformer(noisy_snr=-8.0), "audio")]
        if fusion == "adaptive"
        else [],
        fusion=Pipeline([("mapper", SigmoidOpinionMapper(fuser.quality)), ("fuser", fuser)]),
        target_far="eer",
        max_expert_far=None,
    )
