"""The metrics as scorers for model selection, of fusers, experts and Verifiers alike."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.metrics import make_scorer

from ..base import same_person
from ._claims import (
    get_threshold,
    has_person_classes,
    score_matrix,
    score_unseen_people,
    stranger_mask,
)
from ._costs import cllr, min_cllr, min_dcf
from ._rates import hter, total_error
from ._thresholds import eer

_RANKING = ("decision_function", "predict_proba")


class _ClaimScorer:
    """Minus a metric: scikit-learn's scorer for a fuser, and over all claims for an expert.

    An expert's or a Verifier's ``y`` holds people, and each sample claims everyone enrolled. If
    none of them is enrolled, as under GroupKFold, `score_unseen_people` applies.
    """

    def __init__(self, metric: Callable[..., float], response_method: Any = "predict") -> None:
        self.metric = metric
        self.needs_threshold = response_method == "predict"
        self.binary = make_scorer(metric, greater_is_better=False, response_method=response_method)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        if not has_person_classes(estimator):
            params = {} if sample_weight is None else {"sample_weight": sample_weight}
            return self.binary(estimator, X, y_true, **params)
        rows, people = np.arange(len(y_true)), estimator.classes_
        if stranger_mask(y_true, people).all():
            rows, scores, people = score_unseen_people(estimator, X, y_true)
        else:
            scores = score_matrix(estimator, X)
        genuine = same_person(np.asarray(y_true)[rows], people)
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)[rows].repeat(len(people))
        threshold = [get_threshold(estimator)] * self.needs_threshold
        return -self.metric(
            genuine.ravel(), scores.ravel(), *threshold, sample_weight=sample_weight
        )

    def set_score_request(self, **requests: Any) -> Self:
        """Request metadata, such as ``sample_weight``, and return this scorer."""
        self.binary.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        # TunedThresholdClassifierCV and metadata routing read private attributes of a scorer.
        if name == "binary" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.binary, name)

    def __repr__(self) -> str:
        return f"neg_{self.metric.__name__}_scorer"


#: Minus the HTER of a fuser's or a Verifier's own decisions, or of an expert's opinions above 0.
neg_hter_scorer = _ClaimScorer(hter)
#: Minus the total error of the same decisions.
neg_total_error_scorer = _ClaimScorer(total_error)
#: Minus the EER. A fuser's scores are its ``decision_function``, or else its ``predict_proba``.
neg_eer_scorer = _ClaimScorer(eer, _RANKING)
#: Minus the minimum DCF, at a prior of 0.01.
neg_min_dcf_scorer = _ClaimScorer(min_dcf, _RANKING)
#: Minus minCllr.
neg_min_cllr_scorer = _ClaimScorer(min_cllr, _RANKING)
#: Minus the Cllr of the scores, taken as log-likelihood ratios.
neg_cllr_scorer = _ClaimScorer(cllr, "decision_function")
