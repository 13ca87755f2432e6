import numpy as np
import pandas as pd
import pytest

from skbiofuse import InputError
from skbiofuse.io import genuine_labels


@pytest.mark.parametrize(
    "labels",
    [
        ["genuine", "impostor"],
        [" Target", "NON-TARGET"],
        ["client", "imposter"],
        [1, -1],
        ["+1", "-1.0"],
        [1.0, -0.0],
        np.array([True, False]),
        pd.Categorical(["tgt", "imp"]),
    ],
)
def test_genuine_is_one_whatever_the_spelling(labels):
    assert genuine_labels(labels).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "genuine", "message"),
    [
        ([1, 2], None, "cannot tell"),
        ([1, 0, -1], None, "cannot tell"),
        (["genuine", "genuin"], None, "'genuin'"),
        (["genuine", None], None, "row 1: the label is missing"),
        (["a", " "], "a", "row 1: the label is missing"),
        (["a", "b"], "c", "no claim has the label 'c'"),
    ],
)
def test_nothing_is_guessed(labels, genuine, message):
    with pytest.raises(InputError, match=message):
        genuine_labels(labels, genuine)


def test_naming_the_genuine_labels():
    assert genuine_labels([0, 1, 2], genuine=["0", 2.0]).tolist() == [1, 0, 1]
    assert genuine_labels(["+", "-"], genuine="+").tolist() == [1, 0]
