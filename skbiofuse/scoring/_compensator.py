"""Steps that learn the mean of embeddings: session compensation, and a quality measure."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..base import FrameSets, InputError, RaggedOutput, check_frames, check_people
from ._vectors import Compensation, normalize_rows


class SessionCompensator(RaggedOutput, BaseEstimator):
    """Centre embeddings on world data, and damp the directions in which one person's vary.

    This is a soft nuisance attribute projection. Each capture's vectors are first averaged and
    scaled to unit length.

    Parameters
    ----------
    n_nuisance : int, default=0
        Directions of within-person variability to damp. 0 only centres.

    Examples
    --------
    >>> SessionCompensator().fit_transform(np.eye(2), ["ann", "bob"]).frames.tolist()
    [[0.5, -0.5], [-0.5, 0.5]]
    """

    def __init__(self, n_nuisance: int = 0) -> None:
        self.n_nuisance = n_nuisance

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the mean and the nuisance directions.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The embeddings. Unusable captures are skipped.
        y : array-like of shape (n_captures,)
            The person in each capture.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_scalar(self.n_nuisance, "n_nuisance", Integral, min_val=0)
        sets, y = check_frames(self, X, reset=True), check_people(y)
        check_consistent_length(sets.lengths, y)
        if not (usable := sets.lengths > 0).any():
            raise InputError("no capture is usable")
        people = np.unique(y[usable], return_inverse=True)[1]
        self.compensation_ = Compensation.from_vectors(
            _compute_unit_vectors(sets), people, self.n_nuisance
        )
        return self

    def transform(self, X: Any) -> FrameSets:
        """Return one compensated vector for each capture.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The embeddings.

        Returns
        -------
        FrameSets
            One frame for each usable capture.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        if not len(sets.frames):
            return sets
        offsets = np.append(0, np.cumsum(sets.lengths > 0))
        return FrameSets(
            self.compensation_.apply(_compute_unit_vectors(sets)), offsets, sets.reasons
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class DistinctivenessTransformer(TransformerMixin, BaseEstimator):
    """Measure how far each unit-length embedding lies from the mean of the training ones.

    A network maps a blurred face or a drowned voice towards its average person, so this
    distance is a quality measure that costs nothing more than the embedding.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean of the training embeddings, each scaled to unit length.

    Examples
    --------
    >>> DistinctivenessTransformer().fit(np.eye(2)).transform([[1, 0], [1, 1]]).round(2).tolist()
    [[0.71], [0.29]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean embedding.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The embeddings. Unusable captures are skipped.
        y : ignored
            Present for scikit-learn's interface.

        Returns
        -------
        self
            The fitted transformer.
        """
        sets = check_frames(self, X, reset=True)
        if not len(sets.frames):
            raise InputError("no capture is usable")
        self.mean_ = _compute_unit_vectors(sets).mean(axis=0)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The embeddings.

        Returns
        -------
        ndarray of shape (n_captures, 1)
            The distances; NaN for an unusable capture.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        distances = np.full((len(sets), 1), np.nan)
        if len(sets.frames):
            distances[sets.lengths > 0, 0] = np.linalg.norm(
                _compute_unit_vectors(sets) - self.mean_, axis=1
            )
        return distances

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's interface.

        Returns
        -------
        ndarray of str
            ``["distinctiveness"]``.
        """
        return np.array(["distinctiveness"], dtype=object)


def _compute_unit_vectors(sets: FrameSets) -> np.ndarray:
    return normalize_rows(sets.means()[sets.lengths > 0]).astype(sets.dtype)
