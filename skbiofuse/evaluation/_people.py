"""Identity-disjoint cross-validation of claims."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, check_scalar

from ..base import InputError


def encode_people(claimed: Any, actual: Any, n_claims: int) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the claimed and the actual people as indices into one list, and that list."""
    if not len(claimed) == len(actual) == n_claims:
        raise InputError(
            f"there are {n_claims} claims, {len(claimed)} claimed and {len(actual)} actual people"
        )
    claimed_codes, claimed_names = pd.factorize(pd.Series(claimed))
    actual_codes, actual_names = pd.factorize(pd.Series(actual))
    if (missing := (claimed_codes < 0) | (actual_codes < 0)).any():
        raise InputError("the person is missing", int(missing.argmax()))
    codes, people = pd.factorize(pd.Index([*claimed_names, *actual_names]))
    return codes[claimed_codes], codes[len(claimed_names) + actual_codes], people


class ClaimsSplit(BaseCrossValidator):
    """Cross-validation of claims in which nobody is in both training and test, on either side.

    GroupKFold keeps apart only the claimed or only the actual people. Here people are divided into
    groups, and each pair of groups is one split: it tests the claims between those two groups and
    a part of the claims within them, and trains on the claims among everyone else. Every claim
    is tested exactly once, so ``cross_val_predict`` works.

    Parameters
    ----------
    n_groups : int, default=5
        At least 3. There are ``n_groups * (n_groups - 1) / 2`` splits.
    columns : pair of str, optional
        The columns of ``X`` with the claimed and the actual person. By default they come from
        ``groups``, of shape ``(n_claims, 2)``, or else from the columns ``claim`` and ``actual``
        that :func:`make_claim_table` writes.
    people : array-like of shape (n_claims, 2), optional
        The claimed and the actual person themselves, for callers that pass no ``groups``, such
        as ``CalibratedClassifierCV``, or that take only one group a row, such as
        ``permutation_test_score``. ``X`` must then hold exactly these claims.
    random_state : int, RandomState or None, default=0
        Seeds the assignment of people to groups.

    Examples
    --------
    >>> people = np.indices((6, 6)).reshape(2, -1).T
    >>> train, test = next(ClaimsSplit(3).split(np.zeros((36, 2)), groups=people))
    >>> np.intersect1d(people[train], people[test]).size
    0
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_groups: int = 5,
        *,
        columns: Sequence[str] | None = None,
        people: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_groups = n_groups
        self.columns = columns
        self.people = people
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of pairs of groups.

        Parameters
        ----------
        X : object, optional
            Ignored; scikit-learn's splitters all take it.
        y : object, optional
            Ignored; scikit-learn's splitters all take it.
        groups : object, optional
            Ignored; scikit-learn's splitters all take it.

        Returns
        -------
        int
            The number of splits.
        """
        return self.n_groups * (self.n_groups - 1) // 2

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row indices of each split's training and test claims.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_claims, n_columns)
            The claims.
        y : object, optional
            Ignored; scikit-learn's splitters all take it.
        groups : array-like of shape (n_claims, 2), optional
            Each claim's claimed and actual person, unless ``columns`` or ``people`` gives them.

        Yields
        ------
        train : ndarray of int
            The indices of the training rows.
        test : ndarray of int
            The indices of the test rows.
        """
        n_groups = check_scalar(self.n_groups, "n_groups", int, min_val=3)
        sides = self._get_people(X, groups)
        table = pd.DataFrame(sides)
        claimed, actual, people = encode_people(table.iloc[:, 0], table.iloc[:, 1], len(X))
        if len(people) < 2 * n_groups:
            raise InputError(f"{n_groups} groups need {2 * n_groups} people; got {len(people)}")

        # People with genuine claims are assigned first, so that the groups have equally many.
        is_genuine = claimed == actual
        order = check_random_state(self.random_state).permutation(len(people))
        order = order[np.argsort(~np.isin(order, claimed[is_genuine]), kind="stable")]
        group = np.argsort(order) % n_groups
        first, second = group[claimed], group[actual]
        # Claims within a group are distributed round-robin over the splits that test this group.
        rank_in_group = pd.Series(first).groupby([first, second, is_genuine]).cumcount().to_numpy()
        partner = np.where(
            first == second, (first + 1 + rank_in_group % (n_groups - 1)) % n_groups, second
        )
        low, high = np.minimum(first, partner), np.maximum(first, partner)
        for a, b in combinations(range(n_groups), 2):
            is_training_group = ~np.isin(np.arange(n_groups), (a, b))
            train, test = (
                is_training_group[first] & is_training_group[second],
                (low == a) & (high == b),
            )
            yield np.flatnonzero(train), np.flatnonzero(test)

    def _get_people(self, X: Any, groups: Any) -> Any:
        if self.columns is not None:
            return X[list(self.columns)]
        for sides in (groups, self.people):
            if np.shape(sides)[1:] == (2,):
                return sides
        if {"claim", "actual"} <= set(getattr(X, "columns", ())):
            return X[["claim", "actual"]]
        raise InputError(
            "ClaimsSplit needs each claim's claimed and actual person: pass groups of shape "
            "(n_claims, 2), or name two columns of X with columns=. For CalibratedClassifierCV "
            "and permutation_test_score, use ClaimsSplit(people=groups)"
        )
