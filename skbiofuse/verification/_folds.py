"""Who trains the shared models, who enrols and who probes, in each cross-validation fold."""

from dataclasses import dataclass

import numpy as np

MIN_PEOPLE = 3
MIN_WORLD_PEOPLE = 6  # three folds of one pair each
_HELD_OUT_PARTS = 3  # of a single session
_MIN_MULTI_SESSION_PEOPLE = 10  # people with several sessions, whose genuine trials then suffice


@dataclass(frozen=True)
class Fold:
    """Masks of the samples in one fold. Impostors are probes of people outside ``training``."""

    training: np.ndarray  # of the people whom the shared models see
    clients: np.ndarray  # of the people who are claimed
    held_out: np.ndarray  # the clients' samples that probe, and are neither trained on nor enrolled
    strangers: np.ndarray  # the other samples that probe


def make_client_folds(
    ids: np.ndarray, groups: np.ndarray, sessions: np.ndarray, rng: np.random.Generator
) -> list[Fold]:
    """Plan folds for shared models that are trained on the clients themselves.

    Each person is a stranger once. In the other folds, one of their sessions or a third of
    their samples is held out. Background samples have negative ``ids``, and ``groups`` tells
    which of them are one person. They are the strangers only when the clients are too few.
    """
    people = rng.permutation(np.unique(ids[ids >= 0]))
    if len(people) < MIN_PEOPLE:
        others = np.unique(groups[ids < 0])
        stranger_groups = np.array_split(others, min(len(others), 4))
    else:
        stranger_groups = np.array_split(people, min(len(people), 5 if len(people) < 20 else 4))
    parts = {person: _split_sessions(np.flatnonzero(ids == person), sessions) for person in people}
    next_part = dict(zip(people, range(len(people)), strict=True))
    folds = []
    for group in stranger_groups:
        held_out, strangers = np.zeros(len(ids), dtype=bool), np.isin(groups, group)
        for person in np.setdiff1d(people, group):
            held_out[parts[person][next_part[person] % len(parts[person])]] = True
            next_part[person] += 1
        folds.append(Fold(~strangers, ~strangers & (ids >= 0), held_out, strangers))
    return folds


def make_world_folds(ids: np.ndarray, sessions: np.ndarray, rng: np.random.Generator) -> list[Fold]:
    """Plan folds for shared models that will have seen neither clients nor impostors.

    In each fold a quarter of the people are kept from training, and claim to be one another.
    Probes from the session that enrolled inflate a genuine score, so where enough people have
    several sessions, only those people enrol.
    """
    people = rng.permutation(np.unique(ids))
    is_multi_session = np.array([len(np.unique(sessions[ids == person])) > 1 for person in people])
    enrolling = (
        people[is_multi_session] if is_multi_session.sum() >= _MIN_MULTI_SESSION_PEOPLE else people
    )
    held_out = np.zeros(len(ids), dtype=bool)
    for person in enrolling:
        held_out[_split_sessions(np.flatnonzero(ids == person), sessions)[-1]] = True
    people, n_folds = people[np.argsort(~is_multi_session, kind="stable")], min(len(people) // 2, 4)
    folds = []
    for start in range(n_folds):
        unseen = np.isin(ids, people[start::n_folds])
        clients = unseen & np.isin(ids, enrolling)
        folds.append(Fold(~unseen, clients, held_out & clients, unseen & ~clients))
    return folds


def _split_sessions(rows: np.ndarray, sessions: np.ndarray) -> list[np.ndarray]:
    own = sessions[rows]
    if len(np.unique(own)) > 1:
        return [rows[own == session] for session in np.unique(own)]
    return np.array_split(rows, min(len(rows), _HELD_OUT_PARTS))


def find_substitute_rows(present: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return each row the row whose capture it uses: its own, else one of the same person's."""
    source = np.arange(len(ids))
    for person in np.unique(ids[~present]):
        available, absent = (
            np.flatnonzero((ids == person) & (present == side)) for side in (True, False)
        )
        if len(available):
            source[absent] = np.resize(available, len(absent))
    return source
