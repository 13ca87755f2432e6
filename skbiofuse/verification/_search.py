"""Open-set identification, with the score and the reason for each answer."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._explanation import explain_claims

if TYPE_CHECKING:
    from ._verifier import Verifier


def explain_identification(verifier: Verifier, X: Any) -> pd.DataFrame:
    """Return the answers of `Verifier.identify` with scores and reasons, reading captures once.

    Parameters
    ----------
    verifier : Verifier
        Fitted.
    X : DataFrame or list of dicts
        A row per sample and a column per modality.

    Returns
    -------
    DataFrame of n_samples rows
        The ``person`` and their ``score``; or None, NaN and the ``reason`` why nobody is named.
    """
    model = verifier._get_model()
    gallery, ensemble = model.gallery, model.ensemble
    extracted = ensemble.extract_distinct(ensemble.read_table(X), verifier.n_jobs)
    all_rows, causes = ensemble.compute_rows(extracted, gallery.ids), extracted.reasons
    answers: list[tuple[Any, float, str]] = []
    for row, scores in enumerate(model.score_matrix(all_rows)):
        if not len(scores):
            answers.append((None, np.nan, "nobody is enrolled"))
        elif scores.max() > model.search_threshold:
            answers.append((gallery.names[scores.argmax()], scores.max(), ""))
        elif scores.max() > -np.inf:
            answers.append((None, np.nan, "no one enrolled is alike enough"))
        else:
            failures = causes[[row]], extracted.rejections[[row]]
            explanation = explain_claims(model, all_rows[row, :1], np.zeros(1, int), *failures)
            answers.append((None, np.nan, explanation["reason"][0]))
    table = pd.DataFrame(answers, columns=["person", "score", "reason"], dtype=object)
    return table.astype({"score": float})
