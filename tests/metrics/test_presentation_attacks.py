import numpy as np
import pytest

from skbiofuse import InputError
from skbiofuse.metrics import apcer, bpcer

LABELS = [1, 1, 1, 1, 0, 0, 0, 0, 0]
SCORES = [3, 1, 0, -np.inf, 2, 0, -1, 1, -np.inf]
SPECIES = [None] * 4 + ["print"] * 3 + ["screen"] * 2


@pytest.mark.parametrize(
    ("threshold", "pooled", "worst", "rejected"),
    [(0, 2 / 5, 1 / 2, 2 / 4), (1, 1 / 5, 1 / 3, 3 / 4)],
)
def test_rates_match_the_counts(threshold, pooled, worst, rejected):
    assert apcer(LABELS, SCORES, threshold) == pooled
    assert apcer(LABELS, SCORES, threshold, species=SPECIES) == worst
    assert bpcer(LABELS, SCORES, threshold) == rejected


def test_undefined_rates_are_refused():
    with pytest.raises(InputError, match="no attack"):
        apcer([1], [0.5])
    with pytest.raises(InputError, match="no bona fide"):
        bpcer([0], [0.5])
    with pytest.raises(InputError, match="species must hold a label for each of the 9"):
        apcer(LABELS, SCORES, species=["print"])
