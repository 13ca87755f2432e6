"""Enrolment and probe splits, and tables of claims."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import Bunch, check_consistent_length

from ..base import MODALITIES, InputError, check_people, is_missing, parse_sessions, same_person


def strangers_protocol(X: Any, y: Any, strangers: Any = None) -> Bunch:
    """Enrol each client's first session, and probe with everyone's later ones.

    Without a ``session`` column, or for a person with one session, the first 60% of their
    samples count as the first session; errors are then lower than they will be on another day.

    Parameters
    ----------
    X : DataFrame or list of dicts
        The samples.
    y : array-like of shape (n_samples,)
        The person in each.
    strangers : int or list, optional
        The people who are never enrolled, or how many of the last in sorted order. By default
        a fifth of them.

    Returns
    -------
    Bunch
        ``enrol`` and ``probe``, the indices of the rows, and the names of the ``strangers``.

    Examples
    --------
    >>> X = pd.DataFrame({"session": [1, 2] * 3})
    >>> split = strangers_protocol(X, list("aabbcc"), strangers=1)
    >>> split.enrol.tolist(), split.probe.tolist(), split.strangers.tolist()
    ([0, 2], [1, 3, 5], ['c'])
    """
    check_consistent_length(X, y)
    y = np.asarray(y)
    people = np.unique(y)
    strangers = len(people) // 5 if strangers is None else strangers
    if isinstance(strangers, int | np.integer):
        if not 0 <= strangers < len(people):
            raise InputError(f"{strangers} strangers leave none of {len(people)} people to enrol")
        strangers = people[len(people) - strangers :]
    strangers = [strangers] if isinstance(strangers, str) else strangers
    if unknown := set(strangers) - set(people.tolist()):
        raise InputError(f"the stranger {unknown.pop()!r} is not among the people")
    sessions = _get_session_ranks(X) if "session" in pd.DataFrame(X).columns else np.zeros(len(y))
    by_person = pd.Series(sessions).groupby(y)
    # Of a single session, samples that lack a capture enrol: as probes they would all fail.
    n_missing = (
        pd.DataFrame(X).filter(list(MODALITIES)).map(is_missing).sum(axis=1).reset_index(drop=True)
    )
    is_complete = n_missing == n_missing.groupby(y).transform("min")
    n_enrolled = np.maximum(np.round(0.6 * is_complete.groupby(y).transform("sum")), 1)
    is_enrolment = np.where(
        by_person.transform("nunique") > 1,
        sessions == by_person.transform("min"),
        ~is_complete | (is_complete.groupby(y).cumsum() <= n_enrolled),
    )
    is_client = ~np.isin(y, list(strangers))
    if not (is_client & ~is_enrolment).any():
        raise InputError("no client has a second sample to probe with")
    return Bunch(
        enrol=np.flatnonzero(is_client & is_enrolment),
        probe=np.flatnonzero(~is_enrolment),
        strangers=np.array(list(strangers)),
    )


class SessionSplit(BaseCrossValidator):
    """Test on each session in turn, training on the others.

    Sessions come from the ``session`` column of X, or else from ``groups``.

    Parameters
    ----------
    n_strangers : int, default=0
        People left out of each training set, different ones each time, so that the test set
        has impostors who were never enrolled.

    Examples
    --------
    >>> X = pd.DataFrame({"session": [1, 2, 1, 2]})
    >>> [(train.tolist(), test.tolist()) for train, test in SessionSplit().split(X)]
    [([1, 3], [0, 2]), ([0, 2], [1, 3])]
    """

    def __init__(self, n_strangers: int = 0) -> None:
        self.n_strangers = n_strangers

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of the training and the test rows.

        Parameters
        ----------
        X : DataFrame or list of dicts
            The samples, with a ``session`` column unless ``groups`` is given.
        y : array-like of shape (n_samples,), optional
            The person in each sample; needed with ``n_strangers``.
        groups : array-like of shape (n_samples,), optional
            Each sample's session, if ``X`` has no such column.

        Yields
        ------
        train : ndarray of int
            The indices of the training rows.
        test : ndarray of int
            The indices of the test rows.
        """
        sessions = _get_session_ranks(X, groups)
        if self.n_strangers and not 0 < self.n_strangers < len(set([] if y is None else y)):
            raise ValueError(f"n_strangers={self.n_strangers} needs y, with more people than that")
        for session in range(self.get_n_splits(X, y, groups)):
            train = sessions != session
            if self.n_strangers:
                people = np.roll(np.unique(y), -session * self.n_strangers)
                train &= ~np.isin(y, people[: self.n_strangers])
            yield np.flatnonzero(train), np.flatnonzero(sessions == session)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the sessions.

        Parameters
        ----------
        X : DataFrame or list of dicts
            The samples, with a ``session`` column unless ``groups`` is given.
        y : array-like of shape (n_samples,), optional
            The person in each sample; needed with ``n_strangers``.
        groups : array-like of shape (n_samples,), optional
            Each sample's session, if ``X`` has no such column.

        Returns
        -------
        int
            The number of splits.
        """
        count = int(_get_session_ranks(X, groups).max()) + 1
        if count < 2:
            raise InputError("all samples are of one session; SessionSplit needs two or more")
        return count


def make_claim_table(X: Any, y: Any, clients: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Build the claims of each probe on each client, for a Pipeline with an OpinionTransformer.

    Parameters
    ----------
    X : DataFrame or list of dicts
        The probes. Their captures are shared between claims, not copied.
    y : array-like of shape (n_probes,)
        The person in each probe, who may be a stranger.
    clients : array-like
        The enrolled people. A repeated name counts once, so the enrolment's ``y`` will do.

    Returns
    -------
    trials : DataFrame of n_probes * n_clients rows
        The columns of ``X``, the claimed name in ``claim``, and the true one in ``actual``. Each
        probe claims the clients in sorted order.
    is_genuine : ndarray of bool
        True where the two are one person.

    Examples
    --------
    >>> trials, is_genuine = make_claim_table([{"audio": "1.wav"}], ["bob"], ["ann", "bob"])
    >>> trials.to_numpy().tolist(), is_genuine.tolist()
    ([['1.wav', 'ann', 'bob'], ['1.wav', 'bob', 'bob']], [False, True])
    """
    check_consistent_length(X, y)
    y, clients = check_people(y), np.unique(check_people(clients))
    genuine = same_person(y, clients)
    if isinstance(y[0], str) != isinstance(clients[0], str):
        raise InputError("y and clients must both hold names or both hold numbers")
    y = np.where(genuine.any(axis=1), clients[genuine.argmax(axis=1)], y)  # one Unicode form
    probes, claimed = np.indices(genuine.shape).reshape(2, -1)
    trials = pd.DataFrame(X).take(probes).reset_index(drop=True)
    return trials.assign(claim=clients[claimed], actual=y[probes]), genuine.ravel()


def make_claims(opinions: Any, y: Any, classes: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Convert experts' opinion matrices to a fuser's rows: each probe claims each person in turn.

    Parameters
    ----------
    opinions : dict or list of arrays
        For each expert, a matrix of shape (n_probes, n_people). An array with one value per
        probe, such as a quality measure, is repeated for each of its claims.
    y : array-like of shape (n_probes,)
        The person in each probe.
    classes : array-like of shape (n_people,)
        The people of the matrices' columns: the experts' ``classes_``.

    Returns
    -------
    rows : DataFrame of shape (n_probes * n_people, n_experts)
    labels : ndarray
        1 for a genuine claim.

    Examples
    --------
    >>> rows, labels = make_claims({"face": [[0.9, 0.2]], "snr": [12.0]}, ["ann"], ["ann", "bob"])
    >>> rows.to_numpy().tolist(), labels.tolist()
    ([[0.9, 12.0], [0.2, 12.0]], [1, 0])
    """
    genuine = same_person(y, classes)
    if isinstance(opinions, np.ndarray | pd.DataFrame) and opinions.ndim == 2:
        opinions = [opinions]
    columns = {}
    for name, values in opinions.items() if isinstance(opinions, Mapping) else enumerate(opinions):
        matrix = np.asarray(values, dtype=float)
        if matrix.shape not in (genuine.shape, (len(genuine),), (len(genuine), 1)):
            raise InputError(
                f"the opinions {name!r} have shape {matrix.shape}, but there are "
                f"{len(genuine)} probes and {genuine.shape[1]} people"
            )
        columns[name] = np.broadcast_to(matrix.reshape(len(genuine), -1), genuine.shape).ravel()
    return pd.DataFrame(columns), genuine.ravel().astype(int)


def _get_session_ranks(X: Any, groups: Any = None) -> np.ndarray:
    """Return each row's session as its rank."""
    labels = pd.DataFrame(X).get("session", groups)
    if labels is None:
        raise InputError("X has no 'session' column")
    return parse_sessions(labels)
