"""The bootstrap over people, and exact binomial intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import betaincinv
from sklearn.utils import check_random_state, check_scalar

from ..base import InputError, make_batch_slices
from ._people import encode_people

_MAX_CLUSTERS = 2000  # random clusters of claims that replace people where none are given
_MAX_BATCH_VALUES = 4_000_000


def check_confidence(confidence: float) -> float:
    """Validate ``confidence``, and return the probability in each tail."""
    check_scalar(
        confidence, "confidence", float, min_val=0, max_val=1, include_boundaries="neither"
    )
    return (1 - confidence) / 2


def compute_binomial_interval(n_errors: Any, n_claims: Any, tail: float) -> np.ndarray:
    """Compute the two ends of the Clopper-Pearson interval; NaN where ``n_claims`` is 0."""
    n_correct = n_claims - n_errors
    low = np.where(n_errors > 0, betaincinv(n_errors, n_correct + 1, tail), 0.0)
    high = np.where(n_correct > 0, betaincinv(n_errors + 1, n_correct, 1 - tail), 1.0)
    return np.where(n_claims > 0, [low, high], np.nan)


def resample_counts(
    binnings: Sequence[tuple[np.ndarray, int]],
    claimed: ArrayLike | None,
    actual: ArrayLike | None,
    n_resamples: int,
    random_state: int | np.random.RandomState | None,
) -> list[np.ndarray]:
    """Count the claims in each bin, as (n_bins, n_resamples), for people drawn with replacement.

    A binning is each claim's bin and the number of bins; all binnings share the resamples. A claim
    counts the product of the times that its two people are drawn.
    """
    check_scalar(n_resamples, "n_resamples", int, min_val=10)
    rng, n_claims = check_random_state(random_state), len(binnings[0][0])
    if claimed is None and actual is None:
        claimed = rng.permutation(n_claims) % _MAX_CLUSTERS
    claimed, actual, people = encode_people(
        actual if claimed is None else claimed, claimed if actual is None else actual, n_claims
    )
    if (n_people := len(people)) < 2:
        raise InputError("resampling needs at least two people")
    counters = [_BinCounter(*binning, claimed, actual, n_people) for binning in binnings]
    n_rows = max(n_people, *(len(counter.claimed) for counter in counters))
    batches = []
    for batch in make_batch_slices(n_resamples, max(1, _MAX_BATCH_VALUES // n_rows)):
        draws = rng.multinomial(n_people, np.full(n_people, 1 / n_people), batch.stop - batch.start)
        batches.append([counter.count_claims(draws.T) for counter in counters])
    return [np.hstack(counts) for counts in zip(*batches, strict=True)]


class _BinCounter:
    """Claims counted by bin and pair of people, so that a resample is two sparse products."""

    def __init__(
        self, bins: np.ndarray, n_bins: int, claimed: np.ndarray, actual: np.ndarray, n_people: int
    ) -> None:
        row, cells = pd.factorize(bins * n_people + claimed)
        cell_bin, self.claimed = np.divmod(cells, n_people)
        other = np.where(claimed == actual, n_people, actual)  # one person counts once
        self.pairs = sparse.csr_array((np.ones(len(row)), (row, other)), (len(cells), n_people + 1))
        ones = np.ones(len(cells)), (cell_bin, np.arange(len(cells)))
        self.bins = sparse.csr_array(ones, (n_bins, len(cells)))

    def count_claims(self, draws: np.ndarray) -> np.ndarray:
        """Count each bin's claims; a column of ``draws`` holds how often each person is drawn."""
        weights = np.vstack([draws, np.ones(draws.shape[1])])
        return self.bins @ (self.pairs @ weights * weights[self.claimed])
