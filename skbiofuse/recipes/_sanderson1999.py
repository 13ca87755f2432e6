"""The system of Sanderson and Paliwal (1999)."""

from numbers import Real

from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar

from ..fusion import RobustOpinionMapper, WeightedSumFuser
from ..profile import ProfileTransformer
from ..scoring import ChamferScorer, CohortGMMScorer
from ..speech import LPCCTransformer
from ..verification import Verifier

_PROFILE = 0  # its column in the table of opinions


def sanderson1999(weight: float = 0.33) -> Verifier:
    """Return the face-profile and voice system of Sanderson and Paliwal (1999), unfitted.

    Profiles are chamfer-matched against one reference a person, and LPC cepstra are scored by
    four Gaussians without a cohort. The opinions are standardised robustly and summed, and the
    threshold is set for equal errors on the enrolment data.

    Parameters
    ----------
    weight : float, default=0.33
        The profile's weight, from 0 to 1; speech has the rest.

    Returns
    -------
    Verifier
        It takes the columns ``profile`` and ``audio``. Its parts are named ``profile`` and
        ``speech`` (steps ``features`` and ``scorer``) and ``fusion`` (``mapper`` and ``fuser``).

    References
    ----------
    Sanderson and Paliwal, "Multi-modal person verification system based on face profiles and
    speech", Proc. ISSPA, vol. 2, 947-950, 1999.

    Examples
    --------
    >>> sanderson1999(0.75).fusion["fuser"]
    WeightedSumFuser(weights=(0.75, 0.25))
    """
    check_scalar(weight, "weight", Real, min_val=0, max_val=1)
    profile = [("features", ProfileTransformer()), ("scorer", ChamferScorer(max_references=1))]
    speech = [
        ("features", LPCCTransformer(preemphasis=0.0)),
        ("scorer", CohortGMMScorer(4, n_cohort=0)),
    ]
    fusion = [
        ("mapper", RobustOpinionMapper(capped=_PROFILE)),
        ("fuser", WeightedSumFuser(weights=(weight, 1 - weight))),
    ]
    return Verifier(
        experts=[("profile", Pipeline(profile), "profile"), ("speech", Pipeline(speech), "audio")],
        quality=[],
        fusion=Pipeline(fusion),
        target_far="eer",
        max_expert_far=None,
    )
