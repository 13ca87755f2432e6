"""A quality measure: how well a capture's frames fit the training frames."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError, check_frames, sample_indices
from . import _gmm


class ModelMatchTransformer(TransformerMixin, BaseEstimator):
    """Measure model match: the log-likelihood ratio of a small mixture to one Gaussian.

    Both are fitted to the frames of all training captures. Clean speech and sharp faces fall
    into the mixture's clusters. Noise, reverberation and blur weaken that structure, which
    lowers the ratio.

    Parameters
    ----------
    n_components : int, default=32
        Gaussians in the mixture, at most one for every 200 frames. Few enough not to learn
        who is enrolled.
    random_state : int or RandomState, default=0
        Seeds the choice of starting means.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clustered = rng.normal(size=(900, 2)) + 8 * rng.integers(2, size=(900, 1))
    >>> match = ModelMatchTransformer(4).fit([clustered])
    >>> (match.transform([clustered, rng.normal(4, 4, size=(900, 2))]) > 0).ravel().tolist()
    [True, False]
    """

    def __init__(self, n_components: int = 32, *, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mixture to the frames of all captures.

        Parameters
        ----------
        X : FrameSets, or sequence of arrays of shape (n_frames, n_features)
            The frames of each capture.
        y : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        frames = check_frames(self, X, reset=True).frames
        if not len(frames):
            raise InputError("no capture has usable frames")
        frames = frames[sample_indices(len(frames), 30_000)]
        self.standardiser_ = _gmm.Standardiser.from_frames(frames)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        sizes = [int(np.clip(len(frames) // 200, 1, self.n_components)), 1]
        statistics = (
            _gmm.train_mixture(frames, self.standardiser_, size, 10, rng) for size in sizes
        )
        self.models_ = [
            _gmm.Mixture.from_statistics(sums, 1.0, 1.0).pack_parameters() for sums in statistics
        ]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Measure how well each capture matches the training frames.

        Parameters
        ----------
        X : FrameSets, or sequence of arrays of shape (n_frames, n_features)
            The frames of each capture.

        Returns
        -------
        ndarray of shape (n_captures, 1)
            The mean log-likelihood ratio; NaN for a missing or unusable capture.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        ratios = np.full((len(sets), 1), np.nan)
        if len(sets.frames):
            offsets = np.unique(sets.offsets)
            mixture, single = (
                _gmm.compute_mean_log_likelihoods(
                    sets.frames, offsets, self.standardiser_, model[:, None]
                )
                for model in self.models_
            )
            ratios[sets.lengths > 0] = mixture - single
        return ratios

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        ndarray of shape (1,)
            The name ``match``.
        """
        return np.array(["match"], dtype=object)
