"""A scikit-learn scorer that adds noise to the test claims."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import metrics
from ..base import same_person
from ..io import decoding_once
from ._noise import check_audio_table, check_conditions, draw_seed, make_noisy_table
from ._sweep import SNRS


def make_noise_scorer(
    noises: Any = ("white",),
    snrs: Sequence[float] = SNRS,
    *,
    average: bool = True,
    random_state: Any = 0,
) -> Callable[..., Any]:
    """Make a scorer with which a search fits on clean captures and scores on noisy ones.

    The score is minus the HTER of the estimator's own decisions. A capture's noise is that of
    :func:`with_noise`, and so the same in every fold and for every candidate. Within one search,
    an OpinionTransformer embeds each noisy copy once.

    Parameters
    ----------
    noises : sequence or dict, default=("white",)
        Names of generated noises or paths of recordings; a dict gives them labels.
    snrs : sequence of float, default=(28, 20, 12, 4, -2, -8)
        In dB, over each whole clip. ``inf`` adds the clean condition, once.
    average : bool, default=True
        Return the mean over the conditions. Otherwise return a dict with a score per condition,
        under keys such as ``"white, 12 dB"`` and ``"clean"``; a search then needs ``refit``.
    random_state : int or RandomState, default=0
        Seeds the noise.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, for a classifier of claims with their labels, or for a
        Verifier with samples and their people. ``X`` needs the column ``audio``.

    See Also
    --------
    skbiofuse.plotting.NoiseSweepDisplay.from_cv_results : Plot the scores per condition.
    """
    sources, snrs = check_conditions(noises, snrs)
    conditions = {
        "clean" if snr == np.inf else f"{name}, {snr:g} dB": (source, snr)
        for name, source in sources.items()
        for snr in snrs
    }
    if not conditions:
        raise ValueError("noises and snrs must each hold at least one value")
    return _NoiseScorer(conditions, average, draw_seed(random_state))


@dataclass(frozen=True, eq=False)
class _NoiseScorer:
    conditions: dict[str, tuple[Any, float]] = field(repr=False)
    average: bool
    seed: int

    @decoding_once()
    def __call__(self, estimator: Any, X: Any, y_true: Any) -> float | dict[str, float]:
        table = make_noisy_table(check_audio_table(X), list(self.conditions.values()), self.seed)
        if hasattr(estimator, "compare"):
            genuine = same_person(y_true, estimator.classes_).ravel()
            accepted = estimator.compare(table) > estimator.threshold_
        else:
            genuine = np.asarray(y_true) == estimator.classes_[1]
            accepted = estimator.predict(table) == estimator.classes_[1]
        decisions = accepted.reshape(len(self.conditions), -1)
        scores = [-metrics.hter(genuine, row) for row in decisions]
        return (
            float(np.mean(scores))
            if self.average
            else dict(zip(self.conditions, scores, strict=True))
        )
