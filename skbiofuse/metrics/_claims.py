"""Labels and scores of claims, from people's names and from fitted estimators."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import base  # its names load on first use, so `skbiofuse metrics` imports no scikit-learn


def stranger_mask(y: ArrayLike, classes: ArrayLike) -> np.ndarray:
    """Mark the samples of people who are not enrolled.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The person in each sample.
    classes : array-like of shape (n_people,)
        The enrolled people.

    Returns
    -------
    ndarray of bool, shape (n_samples,)
        True for a stranger's sample.

    Examples
    --------
    >>> stranger_mask(["bo", "cy"], ["ann", "bo"]).tolist()
    [False, True]
    """
    return ~base.same_person(y, classes).any(axis=1)


def decision_scores(fuser: Any, X: Any, *, centre: bool = True) -> np.ndarray:
    """Return any fitted binary classifier's scores, higher for more likely genuine.

    Parameters
    ----------
    fuser : estimator
        A fitted binary classifier with ``decision_function``, or else ``predict_proba``.
    X : array-like of shape (n_claims, n_columns)
        The claims.
    centre : bool, default=True
        Subtract 0.5 from a probability, or the threshold of a ``TunedThresholdClassifierCV`` or
        ``FixedThresholdClassifier``, so that every classifier accepts above 0.

    Returns
    -------
    ndarray of shape (n_claims,)
        The decision function, or the probability of the second class.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> decision_scores(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), [[0], [1]])
    array([-0.5,  0.5])
    """
    final = _get_final_step(fuser)
    response_method = getattr(final, "response_method", None)  # of a threshold classifier
    use_probability = (
        not hasattr(fuser, "decision_function")
        or response_method == "predict_proba"
        or (response_method == "auto" and hasattr(fuser, "predict_proba"))
    )
    scores = np.asarray(fuser.predict_proba(X) if use_probability else fuser.decision_function(X))
    scores, threshold = (scores[:, 1], 0.5) if use_probability else (scores, 0.0)
    if response_method is not None:
        chosen = getattr(final, "best_threshold_", getattr(final, "threshold", "auto"))
        # These classifiers accept a score that equals their threshold.
        threshold = np.nextafter(threshold if chosen == "auto" else chosen, -np.inf)
    return scores - threshold if centre else scores


def get_enrolled_people(estimator: Any) -> np.ndarray:
    """Return the people whom a fitted system has enrolled.

    Parameters
    ----------
    estimator : estimator
        A Verifier, an expert, or a classifier of claims that contains an OpinionTransformer.

    Returns
    -------
    ndarray of shape (n_people,)
        The people, sorted: the columns of :func:`score_matrix`.

    Raises
    ------
    InputError
        If a classifier of claims has no step with an ``enrolment``.
    """
    if has_person_classes(estimator):
        return estimator.classes_
    if (params := _find_enrolment_params(estimator)) is None:
        raise base.InputError(
            f"{type(estimator).__name__} has no OpinionTransformer to tell who is enrolled; "
            "pass clients="
        )
    enrolment = params["enrolment"]
    people = enrolment["target"] if isinstance(enrolment, dict) else enrolment[1]
    return np.unique(base.check_people(people))


def get_threshold(estimator: Any) -> float:
    """Return the score above which a fitted system accepts a claim.

    Parameters
    ----------
    estimator : estimator
        A Verifier, an expert or a classifier of claims, or a fitted search over one.

    Returns
    -------
    float
        A Verifier's ``threshold_``, and otherwise 0. It applies to :func:`score_matrix` and
        :func:`claim_scores`.
    """
    final = _get_final_step(estimator)
    return getattr(final, "threshold_", 0.0) if has_person_classes(final) else 0.0


def score_matrix(estimator: Any, X: Any, *, clients: ArrayLike | None = None) -> np.ndarray:
    """Return the score of each sample against each enrolled person.

    Parameters
    ----------
    estimator : estimator
        A fitted Verifier, expert, stock classifier of people, or classifier of claims such as a
        Pipeline that starts with an OpinionTransformer.
    X : array-like or DataFrame
        Samples or captures, as the estimator takes them, without a claimed name.
    clients : array-like, optional
        For a classifier of claims, the people whom each sample claims to be. By default, everyone
        in its OpinionTransformer's ``enrolment``.

    Returns
    -------
    ndarray of shape (n_samples, n_people)
        The columns follow :func:`get_enrolled_people`. An unusable capture scores ``-inf``.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    params = _find_enrolment_params(estimator)
    if hasattr(estimator, "compare"):
        scores = estimator.compare(X)
    elif params is not None or clients is not None:
        import pandas as pd  # slow to import, and only this branch needs it

        clients = get_enrolled_people(estimator) if clients is None else np.asarray(clients)
        samples = pd.DataFrame(X)
        claims = samples.take(np.arange(len(samples)).repeat(len(clients))).reset_index(drop=True)
        claims[params["claim"] if params else "claim"] = np.tile(clients, len(samples))
        scores = decision_scores(estimator, claims).reshape(len(samples), len(clients))
    elif _is_expert(estimator) or not hasattr(estimator, "predict_proba"):
        scores = (getattr(estimator, "transform", None) or estimator.decision_function)(X)
    else:
        scores = estimator.predict_proba(X)
    return np.fmax(np.asarray(scores, dtype=float), -np.inf)


def claim_scores(estimator: Any, X: Any, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and scores of the given claims, or of all claims of the given samples.

    Parameters
    ----------
    estimator : estimator
        A fitted fuser, Verifier or expert, alone or at the end of a Pipeline.
    X : array-like or DataFrame
        A fuser's claims, or samples, each of which claims every enrolled person. A Pipeline that
        starts with an OpinionTransformer takes either: claims have its ``claim`` column.
    y : array-like of shape (n_rows,)
        For claims, 1 where genuine. For samples, the person in each.

    Returns
    -------
    y_true : ndarray of shape (n_claims,)
        1 or True for a genuine claim.
    y_score : ndarray of shape (n_claims,)
        Higher for more likely genuine.
    """
    params = _find_enrolment_params(estimator)
    lacks_claims = params and params["claim"] not in (X if hasattr(X, "columns") else X[0])
    if lacks_claims or has_person_classes(estimator):
        genuine = base.same_person(y, get_enrolled_people(estimator))
        return genuine.ravel(), score_matrix(estimator, X).ravel()
    return np.asarray(y), decision_scores(estimator, X)


def score_unseen_people(estimator: Any, X: Any, y: ArrayLike) -> tuple[np.ndarray, ...]:
    """Validate an expert or a Verifier on people whom it was not fitted on, as GroupKFold does.

    A copy enrols the first half of each person's samples, without retraining. The other samples
    are scored against those people. A person with one sample is not enrolled.

    Parameters
    ----------
    estimator : estimator
        A fitted expert or Verifier. It is not modified.
    X : array-like or DataFrame
        Samples or captures, as the estimator takes them.
    y : array-like of shape (n_samples,)
        The person in each.

    Returns
    -------
    probe_rows : ndarray of int, shape (n_probes,)
        The rows of ``X`` that were scored.
    scores : ndarray of shape (n_probes, n_people)
        Higher for more likely genuine.
    people : ndarray of shape (n_people,)
        The people of the columns.

    Raises
    ------
    InputError
        If fewer than two people have two samples, or the estimator has no ``enroll``.
    """
    from sklearn.utils import _safe_indexing  # documented; scikit-learn is slow to import

    y = base.check_people(y)
    estimator = getattr(estimator, "best_estimator_", estimator)
    while hasattr(estimator, "steps"):
        X, estimator = estimator[:-1].transform(X) if len(estimator) > 1 else X, estimator[-1]
    enrol_rows = np.concatenate([rows[: len(rows) // 2] for rows in base.group_rows(y)])
    people = np.unique(y[enrol_rows])
    if len(people) < 2 or not hasattr(estimator, "enroll"):
        raise base.InputError(
            "nobody in y is enrolled, and validating on new people needs an enroll method and two "
            "people with two samples each; split with StratifiedKFold or evaluation.SessionSplit"
        )
    is_scorer = hasattr(estimator, "freeze_cohort")
    estimator = estimator.freeze_cohort() if is_scorer else copy.deepcopy(estimator)
    estimator.enroll(_safe_indexing(X, enrol_rows), y[enrol_rows])
    probe_rows = np.delete(np.arange(len(y)), enrol_rows)
    scores = score_matrix(estimator, _safe_indexing(X, probe_rows))
    return probe_rows, scores[:, base.find_people(estimator.classes_, people)], people


def has_person_classes(estimator: Any) -> bool:
    """Return whether a fitted classifier's classes are people, not genuine and impostor."""
    classes = set(np.asarray(getattr(estimator, "classes_", [])).tolist())
    return _is_expert(estimator) or not (classes <= {0, 1} or classes <= {-1, 1})


def _is_expert(estimator: Any) -> bool:
    final = _get_final_step(estimator)
    return hasattr(final, "compare") or hasattr(final, "score_claims")


def _get_final_step(estimator: Any) -> Any:
    while hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator.best_estimator_
    return estimator


def _find_enrolment_params(value: Any) -> dict[str, Any] | None:
    """Return the parameters of the first nested estimator that has ``enrolment`` and ``claim``."""
    value = getattr(value, "best_estimator_", value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        params = value.get_params(deep=False)
        if {"enrolment", "claim"} <= params.keys():
            return params
        value = list(params.values())
    nested = value if isinstance(value, list | tuple) else []
    return next(filter(None, map(_find_enrolment_params, nested)), None)
