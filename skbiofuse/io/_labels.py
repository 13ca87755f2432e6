"""The many spellings of genuine and impostor."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..base import InputError

GENUINE = frozenset(
    {"1", "true", "yes", "genuine", "target", "tgt", "client", "match", "mated", "same", "bonafide"}
)
IMPOSTOR = frozenset(
    {"0", "-1", "false", "no", "impostor", "imposter", "imp", "nontarget", "nonmatch", "nonmated"}
    | {"different", "spoof"}
)


def genuine_labels(labels: ArrayLike, genuine: Any = None) -> np.ndarray:
    """Convert labels to 1 for genuine claims and 0 for impostor claims.

    Known spellings, in any case: genuine/impostor, target/nontarget, client/imposter, tgt/imp,
    match/non-match, mated/non-mated, same/different, bonafide/spoof, yes/no, true/false, 1/0
    and 1/-1.

    Parameters
    ----------
    labels : array-like of shape (n_claims,)
        Words, numbers or booleans.
    genuine : label or list of labels, optional
        The labels that mean genuine; all others then mean impostor.

    Returns
    -------
    ndarray of int, shape (n_claims,)
        1 for a genuine claim and 0 for an impostor claim.

    Raises
    ------
    InputError
        If a label is missing or its meaning is not known. Nothing is guessed from the order.

    Examples
    --------
    >>> genuine_labels(["Genuine", "impostor", "non-target"]).tolist()
    [1, 0, 0]
    >>> genuine_labels([1.0, 2.0, 0.0], genuine=1).tolist()
    [1, 0, 0]
    """
    codes, values = pd.factorize(pd.Series(labels))
    words = [normalize_label(value) for value in values]
    is_blank = np.array([word == "" for word in words] + [True])[codes]  # code -1 is NaN or None
    if is_blank.any():
        raise InputError("the label is missing", int(is_blank.argmax()))
    label_list = ", ".join(repr(str(value)) for value in values[:6]) + ", ..." * (len(values) > 6)
    if genuine is None:
        genuine_words = GENUINE
        if set(words) - GENUINE - IMPOSTOR or {"0", "-1"} <= set(words):
            raise InputError(
                f"cannot tell which of the labels {label_list} mean genuine; "
                "name them with genuine= (--genuine on the command line)"
            )
    else:
        genuine_words = frozenset(map(normalize_label, np.atleast_1d(genuine)))
        if genuine_words.isdisjoint(words):
            raise InputError(f"no claim has the label {genuine!r}; the labels are {label_list}")
    return np.array([word in genuine_words for word in words], dtype=int)[codes]


def normalize_label(label: Any) -> str:
    """Return the normal form: ``1`` for ``1.0`` or ``+1``, ``nontarget`` for ``Non-Target``."""
    text = re.sub("^[\\u2010-\\u2015\\u2212]", "-", normalize("NFKC", str(label)).strip().lower())
    try:
        return f"{float(text) + 0.0:.15g}"
    except ValueError:
        return "".join(filter(str.isalnum, text)) or text
