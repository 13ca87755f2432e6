"""Error rates of fitted systems across noises and SNRs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .. import metrics
from ..base import InputError, make_batch_slices, parallel_map, same_person
from ..io import decoding_once
from ..verification import Verifier, compare_versions
from ._noise import (
    check_audio_table,
    check_conditions,
    draw_seed,
    make_noisy_table,
    make_noisy_versions,
)

SNRS = (28, 20, 12, 4, -2, -8)
_ROWS_PER_JOB = 16


def sweep_scores(
    verifiers: Mapping[str, Any],
    X: Any,
    noises: Any = ("white",),
    snrs: Sequence[float] = SNRS,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    clients: Any = None,
) -> dict[tuple[str, str, float], np.ndarray]:
    """Score all claims of the probes, clean and in noise.

    Parameters
    ----------
    verifiers : dict of str to estimator
        The fitted Verifiers or classifiers of claims, by name.
    X : DataFrame or list of dicts
        The probes.
    noises : sequence or dict, default=("white",)
        Names of generated noises or paths of recordings; a dict gives them labels.
    snrs : sequence of float, default=(28, 20, 12, 4, -2, -8)
        In dB, over each whole clip.
    random_state : int or RandomState, default=0
        Seeds the noise, which is the same for all systems.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    clients : array-like, optional
        The enrolled people, for a classifier of claims that has no OpinionTransformer. It is
        given the columns of ``X``, and the claimed name in the column ``claim``.

    Returns
    -------
    dict
        For each ``(system, noise, snr)``, the scores, of shape (n_probes, n_people).
        The clean condition is ``(system, "clean", inf)``.
    """
    sources, snrs = check_conditions(noises, snrs)
    conditions = [("clean", np.inf), *((name, snr) for name in sources for snr in snrs)]
    X = check_audio_table(X) if len(conditions) > 1 else pd.DataFrame(X)
    jobs = [(X.iloc[batch], batch.start) for batch in make_batch_slices(len(X), _ROWS_PER_JOB)]
    seed = draw_seed(random_state)
    score_batch = partial(_score_batch, verifiers, list(sources.values()), snrs, seed, clients)
    batches = list(parallel_map(score_batch, jobs, n_jobs, "Probing"))
    return {
        (system, *condition): np.concatenate([batch[system][index] for batch in batches])
        for system in verifiers
        for index, condition in enumerate(conditions)
    }


def noise_sweep(
    verifier: Any,
    X: Any,
    y: Any,
    noises: Any = ("white",),
    snrs: Sequence[float] = SNRS,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    clients: Any = None,
) -> pd.DataFrame:
    """Count errors on all claims of the probes, clean and in noise, at the fitted threshold.

    Parameters
    ----------
    verifier : estimator, or a dict of them by name
        A fitted Verifier, or a classifier of claims such as a Pipeline that starts with an
        OpinionTransformer. All of them get the same noise.
    X : DataFrame or list of dicts
        The probes.
    y : array-like of shape (n_probes,)
        The person in each probe. People who are not enrolled are strangers.
    noises : sequence or dict, default=("white",)
        Names of generated noises or paths of recordings; a dict gives them labels.
    snrs : sequence of float, default=(28, 20, 12, 4, -2, -8)
        In dB, over each whole clip.
    random_state : int or RandomState, default=0
        Seeds the noise.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    clients : array-like, optional
        The enrolled people, for a classifier of claims that has no OpinionTransformer. It is
        given the columns of ``X``, and the claimed name in the column ``claim``.

    Returns
    -------
    DataFrame
        A row per ``system``, ``noise`` and ``snr`` (``"clean"`` and ``inf`` without noise), with
        ``far``, ``frr``, ``total_error``, ``stranger_far`` and ``failure_to_acquire`` as
        fractions, and the numbers of claims behind them.
    """
    check_consistent_length(X, y)
    verifiers = verifier if isinstance(verifier, Mapping) else {"verifier": verifier}
    scores = sweep_scores(verifiers, X, noises, snrs, random_state, n_jobs, clients=clients)
    return sweep_table(verifiers, scores, y, clients=clients)


def sweep_table(
    verifiers: Mapping[str, Any],
    scores: Mapping[tuple[str, str, float], np.ndarray],
    y: Any,
    *,
    clients: Any = None,
) -> pd.DataFrame:
    """Count the errors in a sweep's scores, at each system's threshold.

    Parameters
    ----------
    verifiers : dict of str to estimator
        The fitted Verifiers or classifiers of claims, by name.
    scores : dict
        From :func:`sweep_scores`.
    y : array-like of shape (n_probes,)
        The person in each probe.
    clients : array-like, optional
        As given to :func:`sweep_scores`.

    Returns
    -------
    DataFrame
        As from :func:`noise_sweep`.
    """
    rows = []
    for (system, noise, snr), matrix in scores.items():
        people = _get_clients(verifiers[system], clients)
        threshold = metrics.get_threshold(verifiers[system])
        genuine = same_person(y, people)
        errors = metrics.claim_errors(genuine.ravel(), matrix.ravel(), threshold)
        false_accepts, false_rejects = (flags.reshape(genuine.shape) for flags in errors)
        strangers = false_accepts[metrics.stranger_mask(y, people)]
        far, frr = (
            _compute_fraction(false_accepts[~genuine]),
            _compute_fraction(false_rejects[genuine]),
        )
        rows.append(
            {
                "system": system,
                "noise": noise,
                "snr": snr,
                "far": far,
                "frr": frr,
                "total_error": far + frr,
                "stranger_far": _compute_fraction(strangers),
                "failure_to_acquire": _compute_fraction(np.isneginf(matrix).all(axis=1)),
                "n_genuine": int(genuine.sum()),
                "n_impostor": int((~genuine).sum()),
                "n_stranger": strangers.size,
            }
        )
    return pd.DataFrame(rows)


@decoding_once()
def _score_batch(
    systems: Mapping[str, Any],
    sources: list[Any],
    snrs: list[float],
    seed: int,
    clients: Any,
    job: tuple[pd.DataFrame, int],
) -> dict[str, list[np.ndarray]]:
    """Return each system's score matrices for a batch of probes: clean, then in each condition."""
    X, start = job
    verifiers = {name: s for name, s in systems.items() if isinstance(s, Verifier)}
    conditions = [(None, np.inf), *((source, snr) for source in sources for snr in snrs)]
    scores, n_clients = {}, 1
    try:
        if verifiers:
            captures = X["audio"].tolist() if conditions[1:] else []
            versions = make_noisy_versions(captures, sources, snrs, seed)
            scores = compare_versions(verifiers, X, "audio", versions)
        for name in systems.keys() - verifiers.keys():
            # One call for all conditions lets an OpinionTransformer embed each face once.
            table = make_noisy_table(X, conditions, seed) if conditions[1:] else X
            n_clients = len(_get_clients(systems[name], clients))
            matrix = metrics.score_matrix(systems[name], table, clients=clients)
            scores[name] = np.split(matrix, len(conditions))
    except InputError as error:
        row = None if error.row is None else start + error.row // n_clients % len(X)
        raise InputError(error.cause, row) from error
    return scores


def _get_clients(system: Any, clients: Any) -> np.ndarray:
    is_verifier = hasattr(getattr(system, "best_estimator_", system), "compare")
    return metrics.get_enrolled_people(system) if clients is None or is_verifier else clients


def _compute_fraction(flags: Any) -> float:
    return float(flags.mean()) if flags.size else np.nan
