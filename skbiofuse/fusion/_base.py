"""Validation of claims, labels and column roles, and the base class of the fusers."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ..base import InputError
from ._roles import get_recorded_quality_columns
from ._weights import check_sample_weight, resample_by_weight

# Each of these sorts before its opposite, so scikit-learn would make it the negative class.
_GENUINE_WORDS = {"genuine", "client", "bonafide", "match", "mated", "accept"}
# "target" happens to sort the right way, but one converter for all spellings is safer.
_LABEL_WORDS = _GENUINE_WORDS | {"impostor", "imposter", "target", "nontarget"}


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> np.ndarray:
    """Return claims as a float64 matrix; NaN and infinity pass only with the ``allow_nan`` tag."""
    finite = not get_tags(estimator).input_tags.allow_nan
    return validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)


def check_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the two sorted classes, and a mask of the genuine claims: those of the second."""
    if y is None:
        raise ValueError("fusion requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    distinct = pd.unique(y)
    if pd.isna(distinct).any() or (y.dtype.kind == "f" and np.isinf(distinct).any()):
        raise InputError("y contains NaN or infinity; every claim needs a label")
    kind = type_of_target(distinct[:20], input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. y must be 1 for genuine, 0 for impostor")
    classes = np.sort(distinct).astype(y.dtype)
    if any(str(label).strip().lower() in _LABEL_WORDS for label in classes):
        raise InputError(
            f"the labels {classes.tolist()} are words, and alphabetical order would decide which "
            "is accepted; convert them with skbiofuse.io.genuine_labels(y)"
        )
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported, but y has {len(classes)} classes; "
            "it must be 1 for a genuine claim and 0 for an impostor"
        )
    if len(classes) < 2:
        raise InputError("y has only one class; both genuine and impostor claims are needed")
    return classes, y == classes[1]


def find_columns(estimator: Any, role: str) -> np.ndarray:
    """Return the indices of the columns that the parameter ``role`` declares.

    The parameter is None, a name, an index, or a list of names and indices.
    """
    declared = getattr(estimator, role, None)
    if declared is None:
        declared = []
    keys = [declared] if np.isscalar(declared) else list(declared)
    indices = [_find_column(estimator, role, key) for key in keys]
    if len(set(indices)) < len(indices):
        raise ValueError(f"{role}={declared!r} lists a column twice")
    return np.array(indices, dtype=np.intp)


def _find_column(estimator: Any, role: str, key: Any) -> int:
    n_columns = estimator.n_features_in_
    if isinstance(key, str):
        if not hasattr(estimator, "feature_names_in_"):
            raise ValueError(
                f"{role} names the column {key!r}, but {type(estimator).__name__} was given no "
                "column names. Use the column's index, or pass a DataFrame; in a Pipeline, "
                'earlier steps drop the names unless you call .set_output(transform="pandas")'
            )
        names = estimator.feature_names_in_.tolist()
        if key not in names:
            raise ValueError(f"{role} names the column {key!r}, but the columns are {names}")
        return names.index(key)
    if isinstance(key, bool) or not isinstance(key, int | np.integer):
        raise TypeError(f"{role} takes column names or indices; got {key!r}")
    if not -n_columns <= key < n_columns:
        raise ValueError(f"{role} gives column {key}, but the last column of X is {n_columns - 1}")
    return int(key) % n_columns


def find_experts(estimator: Any, role: str) -> np.ndarray:
    """Return the indices, among the opinions, of the columns that ``role`` declares."""
    columns = find_columns(estimator, role)
    if not np.isin(columns, estimator.opinion_columns_).all():
        raise ValueError(f"{role}={getattr(estimator, role)!r} is also a quality column")
    return np.searchsorted(estimator.opinion_columns_, columns)


def find_measures(estimator: Any) -> np.ndarray:
    """Mark the quality measures that describe each expert, as (n_experts, n_measures)."""
    experts, measures = estimator.opinion_columns_, estimator.quality_columns_
    if not isinstance(estimator.measures, Mapping | None):
        raise TypeError(f"measures must be a dict of lists of columns; got {estimator.measures!r}")
    masks = np.full((len(experts), len(measures)), estimator.measures is None)
    for key, keys in (estimator.measures or {}).items():
        expert = _find_column(estimator, "measures", key)
        columns = [_find_column(estimator, "measures", k) for k in np.array(keys, object, ndmin=1)]
        if expert not in experts or not np.isin(columns, measures).all():
            raise ValueError(f"measures must map opinions to quality columns; got {key!r}: {keys}")
        masks[experts == expert] = np.isin(measures, columns)
    return masks


def find_unaffected_experts(estimator: Any) -> np.ndarray:
    """Mark the experts that noise does not affect.

    They are those not in ``noisy``, which defaults to the last. If that leaves none, all count.
    """
    is_unaffected = np.ones(len(estimator.opinion_columns_), dtype=bool)
    is_unaffected[-1 if estimator.noisy is None else find_experts(estimator, "noisy")] = False
    return is_unaffected if is_unaffected.any() else ~is_unaffected


def fit_claims(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check training claims, and set ``quality_columns_`` and ``opinion_columns_``.

    A column that an earlier mapper recorded as quality is never an opinion, and ``quality=None``
    adopts those columns. Returns the claims, the two classes and the mask of genuine claims.
    """
    rows = check_rows(estimator, X, reset=True)
    classes, genuine = check_labels(y)
    check_consistent_length(rows, genuine)
    recorded = get_recorded_quality_columns(X)
    is_declared = getattr(estimator, "quality", None) is not None
    estimator.quality_columns_ = find_columns(estimator, "quality") if is_declared else recorded
    estimator.opinion_columns_ = np.delete(
        np.arange(rows.shape[1]), np.union1d(estimator.quality_columns_, recorded)
    )
    if not len(estimator.opinion_columns_):
        raise ValueError(
            f"quality={estimator.quality!r} covers every column of X, leaving no opinion"
        )
    return rows, classes, genuine


def select_weighted_claims(
    rows: np.ndarray, genuine: np.ndarray, sample_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Validate ``sample_weight``; return the rows, labels and weights where it is positive."""
    weights = check_sample_weight(sample_weight, genuine)
    positive = slice(None) if weights.all() else weights > 0
    return rows[positive], genuine[positive], weights[positive]


class BaseFuser(ClassifierMixin, BaseEstimator):
    """Base of the binary classifiers that turn a claim's opinions into a decision.

    A subclass implements ``_fit`` and ``_decide``. If it has a ``quality`` parameter, those
    columns reach it apart from the opinions. If it sets the tag ``input_tags.allow_nan``, it is
    also given NaN and infinities. If ``_fit`` has a parameter ``sample_weight``, it receives the
    positive weights; otherwise weighted claims are repeated in proportion to their weights.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The impostor label, then the genuine label.
    opinion_columns_, quality_columns_ : ndarray of int
        Indices in ``X`` of the opinions and of the quality measures.
    """

    def _fit(self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray) -> None:
        """Check the parameters and learn. The two matrices are copies, with a row per claim."""
        raise NotImplementedError

    def _decide(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return each claim's score, above 0 to accept it. The two matrices are copies."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled claims.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            A column per expert, and any quality columns.
        y : array-like of shape (n_claims,)
            1 or True for a genuine claim.
        sample_weight : array-like of shape (n_claims,), optional
            The weight of each claim; 2 equals repeating it.

        Returns
        -------
        self
            The fitted fuser.
        """
        rows, self.classes_, genuine = fit_claims(self, X, y)
        rows, genuine, weights = select_weighted_claims(rows, genuine, sample_weight)
        params = {}
        if "sample_weight" in inspect.signature(self._fit).parameters:
            params["sample_weight"] = weights
        elif sample_weight is not None:
            repeated = resample_by_weight(weights)
            rows, genuine = rows[repeated], genuine[repeated]
        self._fit(*self._split(rows), genuine, **params)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each claim's fused score.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims,)
            The fused scores. A claim is accepted where its score is above 0.
        """
        check_is_fitted(self)
        return self._decide(*self._split(check_rows(self, X, reset=False)))

    def predict(self, X: Any) -> np.ndarray:
        """Accept or reject each claim.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims,)
            ``classes_[1]`` for an accepted claim, and ``classes_[0]`` for a rejected one.
        """
        accepted = self.decision_function(X) > 0
        return self.classes_[accepted.astype(np.intp)]

    def _split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows[:, self.opinion_columns_], rows[:, self.quality_columns_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
