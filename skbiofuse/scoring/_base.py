"""The base class of the scorers, which enrol people and score probes against them."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..base import (
    FrameSets,
    InputError,
    UnusableCaptureError,
    check_frames,
    check_new_names,
    find_people,
    group_rows,
    insert_sorted,
    make_batch_slices,
    parallel_map,
    same_person,
    sample_indices,
)
from ..metrics import score_unseen_people, stranger_mask
from ._background import check_background
from ._chunked import apply_changes

# Cohorts are drawn from at most this many people, so the cost of a claim does not grow with the
# number enrolled.
_MAX_REFERENCE = 100
MAX_BATCH_SCORES = 2**21


class BaseScorer(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Base of the stages that enrol people from features and give opinions on probes.

    A subclass implements ``_template`` and ``_score``, and where it needs them ``_fit_shared``,
    ``_summarise`` and ``_refresh``. These hooks see usable captures only. They must assign new
    fitted attributes and never modify one in place, because enrolment works on a shallow copy of
    the scorer that shares its arrays with the original.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people, sorted.
    templates_ : sequence
        Each person's template, in the order of ``classes_``.
    reference_ : ndarray of bool, shape (n_people,)
        True for the reference people: those, at most 100, from whom the cohorts are drawn.
    requires_cohort : bool
        Whether opinions are normalised against other enrolled people, and so need two or more.
    """

    requires_cohort = True

    @property
    def _batch_size(self) -> int:
        """The number of captures that are summarized and scored in one job."""
        return 64

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        """Check the parameters, fit the shared models, and return ``_summarise(sets)``.

        ``people`` numbers each capture's person from 0; background captures have -1.
        """
        return self._summarise(sets)

    def _summarise(self, sets: FrameSets) -> FrameSets:
        """Reduce each capture's frames to the statistics that templates and scores need."""
        return sets

    def _template(self, summaries: FrameSets, previous: Any) -> Any:
        """Build one person's template; ``previous`` is their earlier one, or None."""
        raise NotImplementedError

    def _refresh(self, stale: np.ndarray) -> None:
        """Recompute the cohorts and their statistics for the people at the indices ``stale``."""

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        """Return opinions of shape (n_captures, len(people)); ``people`` indexes ``classes_``."""
        raise NotImplementedError

    def _fit_cohort(self, summaries: FrameSets, people: np.ndarray) -> None:
        """Learn from the background's summaries; ``people`` numbers their models from 0."""

    def _build_templates(
        self, summaries: FrameSets, people: np.ndarray, previous: list[Any]
    ) -> Iterable[Any]:
        """Apply ``_template`` to each person; ``people`` indexes ``previous``."""
        return parallel_map(
            lambda job: self._template(summaries[job[0]], job[1]),
            list(zip(group_rows(people), previous, strict=True)),
            getattr(self, "n_jobs", None),
        )

    def _score_pairs(
        self, summaries: FrameSets, people: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Compute ``_score(summaries, people)[rows, columns]`` without the other entries."""
        jobs = [
            trials[batch]
            for trials in group_rows(columns)
            for batch in make_batch_slices(len(trials), self._batch_size)
        ]
        scores = parallel_map(
            lambda job: self._score(summaries[rows[job]], people[columns[job[:1]]])[:, 0],
            jobs,
            getattr(self, "n_jobs", None),
        )
        opinions = np.empty(len(rows))
        opinions[np.concatenate(jobs)] = np.concatenate(list(scores))
        return opinions

    def _score_in_batches(
        self, summaries: FrameSets, people: np.ndarray, transpose: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield the rows of ``_score(summaries, people)``, or of its transpose, in batches."""
        n_rows, n_columns = (len(summaries), len(people))[:: -1 if transpose else 1]
        for batch in make_batch_slices(n_rows, MAX_BATCH_SCORES // n_columns + 1):
            if transpose:
                yield self._score(summaries, people[batch]).T
            else:
                yield self._score(summaries[batch], people)

    def _get_templates(self, people: np.ndarray) -> list[Any]:
        is_many = 20 * len(people) > len(self.templates_)  # a list is 20 times faster to index
        templates = list(self.templates_) if is_many else self.templates_
        return [templates[person] for person in people.tolist()]

    def fit(self, X: Any, y: Any, background: Any = None) -> Self:
        """Enrol people.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.
        y : array-like of shape (n_captures,)
            The person in each capture.
        background : same form as X, or a tuple (X, y), optional
            Captures of people who are not enrolled, for the models that all people share. These
            are trained on ``X`` and an unlabelled background together, or on a labelled background
            alone. In a Pipeline that is fitted on files, the background may be files too.

        Returns
        -------
        self
            The fitted scorer.

        Raises
        ------
        UnusableCaptureError
            If a capture in ``X`` has no frames. The message gives its row and the cause.
        """
        sets, y = self._check_enrolment(X, y, reset=True)
        people = np.unique(y, return_inverse=True)[1]
        if background is None:
            summaries = self._fit_shared(sets, people)
        else:
            world, world_people = check_background(self, background, X)
            if world_people is None:
                unlabelled = np.append(people, np.full(len(world), -1))
                both = self._fit_shared(FrameSets.concatenate([sets, world]), unlabelled)
                summaries, world, world_people = (
                    both[: len(y)],
                    both[len(y) :],
                    np.arange(len(world)),
                )
            else:
                world = self._fit_shared(world, world_people)
                summaries = self._summarise(sets)
            self._fit_cohort(world, world_people)
        self._clear(y)
        self.__dict__.update(vars(self.add_templates(summaries, y)))
        return self

    def enroll(self, X: Any, y: Any) -> Self:
        """Add people, or captures of enrolled people, leaving the shared models as they are.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.
        y : array-like of shape (n_captures,)
            The person in each capture.

        Returns
        -------
        self
            The scorer.

        Raises
        ------
        UnusableCaptureError
            If a capture has no frames. The message gives its row and the cause.
        """
        check_is_fitted(self)
        sets, y = self._check_enrolment(X, y, reset=False)
        self.__dict__.update(vars(self.add_templates(self._summarise(sets), y)))
        return self

    def forget(self, person: Any) -> Self:
        """Remove a person's template, and remove them from the other people's cohorts.

        Parameters
        ----------
        person : name
            One of ``classes_``.

        Returns
        -------
        self
            The scorer.

        Raises
        ------
        InputError
            If the person is not enrolled, or is the only one enrolled.
        """
        check_is_fitted(self)
        (index,) = find_people(self.classes_, [person])
        if len(self.classes_) == 1:
            raise InputError(f"{person!r} is the only person enrolled")
        self.__dict__.update(vars(self.select_classes(np.arange(len(self.classes_)) != index)))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each capture's opinion on each person.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.

        Returns
        -------
        ndarray of shape (n_captures, n_people)
            Higher is more alike; columns follow ``classes_``; NaN for an unusable capture.
        """
        return self._compute_opinions(self._check_probes(X))

    def score_claims(self, X: Any, claims: Any, *, rows: Any = None) -> np.ndarray:
        """Score each claim, without scoring the other people.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture. Identical captures are summarized once.
        claims : array-like of shape (n_claims,)
            The enrolled person whom each claim names.
        rows : array-like of int, shape (n_claims,), optional
            Each claim's capture, as an index into ``X``, for a trial list in which captures recur.
            By default, ``X`` has a capture per claim.

        Returns
        -------
        ndarray of shape (n_claims,)
            Higher is more alike; NaN for an unusable capture.

        Raises
        ------
        InputError
            If a claimed person is not enrolled.
        """
        sets = self._check_probes(X)
        columns, names = pd.factorize(pd.Series(claims), use_na_sentinel=False)
        people = find_people(self.classes_, names)
        rows = _find_first_duplicates(sets) if rows is None else np.arange(len(sets))[rows]
        check_consistent_length(rows, columns)
        opinions = np.full(len(rows), np.nan)
        is_scored = (np.bincount(rows, minlength=len(sets)) > 0) & (sets.lengths > 0)
        if len(probes := np.flatnonzero(is_scored)):
            usable = slice(None) if sets.lengths.all() else is_scored[rows]
            codes = (is_scored.cumsum() - 1)[rows[usable]]
            jobs = [
                sets[probes[batch]] for batch in make_batch_slices(len(probes), self._batch_size)
            ]
            batches = list(parallel_map(self._summarise, jobs, getattr(self, "n_jobs", None)))
            summaries = FrameSets.concatenate(batches) if batches[1:] else batches[0]
            opinions[usable] = self._score_pairs(summaries, people, codes, columns[usable])
        return opinions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the scorer-set identification rate.

        If nobody in ``y`` is enrolled, as under GroupKFold, a copy enrols half of each person's
        captures and identifies the others: see `~skbiofuse.metrics.score_unseen_people`.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.
        y : array-like of shape (n_captures,)
            The person in each capture.
        sample_weight : array-like of shape (n_captures,), optional
            The weight of each capture.

        Returns
        -------
        float
            The fraction of the captures whose best match is their own person.
        """
        check_is_fitted(self)
        if not stranger_mask(np.unique(y), self.classes_).all():
            return super().score(X, y, sample_weight)
        rows, scores, people = score_unseen_people(self, X, y)
        genuine = same_person(np.asarray(y)[rows], people)
        correct = genuine[np.arange(len(rows)), scores.argmax(axis=1)] & np.isfinite(scores[:, 0])
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(correct, weights=weights * genuine.any(axis=1)))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the opinions in the form that scikit-learn expects of a classifier.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.

        Returns
        -------
        ndarray of shape (n_captures, n_people) or (n_captures,)
            As from `transform`. With two people, the opinion on the second less that on the first.
        """
        opinions = self._compute_opinions(self._check_probes(X))
        return opinions[:, 1] - opinions[:, 0] if opinions.shape[1] == 2 else opinions

    def predict(self, X: Any) -> np.ndarray:
        """Name the best-matching person, however poor the match.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.

        Returns
        -------
        ndarray of shape (n_captures,)
            One of ``classes_`` for each capture.

        Raises
        ------
        UnusableCaptureError
            If a capture has no frames. The message gives its row and the cause.
        """
        sets = self._check_probes(X)
        _require_usable(sets)
        return self.classes_[self._compute_opinions(sets).argmax(axis=1)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            Not used; present for scikit-learn's API.

        Returns
        -------
        ndarray of str objects, shape (n_people,)
            The enrolled people, in the order of ``classes_``.
        """
        check_is_fitted(self)
        return self.classes_.astype(str).astype(object)

    def _check_enrolment(self, X: Any, y: Any, reset: bool) -> tuple[FrameSets, np.ndarray]:
        sets = check_frames(self, X, reset=reset)
        y = check_new_names(y, () if reset else self.classes_)
        check_consistent_length(sets.lengths, y)
        _require_usable(sets)
        return sets, y

    def _check_probes(self, X: Any) -> FrameSets:
        check_is_fitted(self)
        return check_frames(self, X, reset=False)

    def _clear(self, y: np.ndarray) -> None:
        self.classes_ = y[:0]
        self.templates_: Sequence[Any] = []
        self.reference_ = np.zeros(0, dtype=bool)
        self.max_reference_ = _MAX_REFERENCE

    def summarize_probes(self, X: Any) -> FrameSets:
        """Reduce captures to the statistics that templates and scores are computed from.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            Features of each capture.

        Returns
        -------
        FrameSets
            A summary per capture. It does not depend on who is enrolled.

        Raises
        ------
        UnusableCaptureError
            If a capture has no frames. The message gives its row and the cause.
        """
        sets = self._check_probes(X)
        _require_usable(sets)
        return self._summarise(sets)

    def score_summaries(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        """Score summarized captures against enrolled people.

        Parameters
        ----------
        summaries : FrameSets
            The output of `summarize_probes`.
        people : ndarray of int, shape (n_claimed,)
            Indices into ``classes_``.

        Returns
        -------
        ndarray of shape (n_captures, n_claimed)
            The opinions; higher is more alike.
        """
        return self._score(summaries, people).astype(np.float64, copy=False)

    def freeze_cohort(self) -> Self:
        """Return a copy whose number of reference people cannot grow.

        Returns
        -------
        scorer
            A shallow copy. Later clients join its cohort only in place of removed ones.
        """
        scorer = copy.copy(self)
        scorer.max_reference_ = int(self.reference_.sum())
        return scorer

    def add_templates(self, summaries: FrameSets, y: np.ndarray) -> Self:
        """Return a copy with summarized captures enrolled.

        Parameters
        ----------
        summaries : FrameSets
            The output of `summarize_probes`.
        y : ndarray of shape (n_captures,)
            The person in each capture, enrolled or new.

        Returns
        -------
        scorer
            A shallow copy in which only the templates of ``y`` are rebuilt.
        """
        names, codes = np.unique(y, return_inverse=True)
        indices = np.full(len(names), -1)
        if len(self.classes_):
            indices = find_people(self.classes_, names, allow_unknown=True)
        previous = [self.templates_[index] if index >= 0 else None for index in indices.tolist()]
        templates = self._build_templates(summaries, codes, previous)
        scorer = copy.copy(self)
        scorer.classes_, insertion_indices = insert_sorted(self.classes_, names[indices < 0])
        new_indices = scorer.classes_.searchsorted(names)
        changes = zip(new_indices.tolist(), templates, (indices >= 0).tolist(), strict=True)
        scorer.templates_ = apply_changes(self.templates_, changes)
        changed = np.zeros(len(scorer.classes_), dtype=bool)
        changed[new_indices] = True
        scorer._set_reference(np.insert(self.reference_, insertion_indices, False), changed)
        return scorer

    def select_classes(self, kept: np.ndarray, refill: bool = True) -> Self:
        """Return a copy with only the templates of ``classes_[kept]``.

        Parameters
        ----------
        kept : ndarray of bool, shape (n_people,)
            Mask over ``classes_``.
        refill : bool, default=True
            Whether other enrolled people replace the reference people who are removed.

        Returns
        -------
        scorer
            A shallow copy.
        """
        scorer = copy.copy(self)
        scorer.max_reference_ = self.max_reference_ if refill else int(self.reference_[kept].sum())
        scorer.classes_ = self.classes_[kept]
        scorer.templates_ = list(compress(self.templates_, kept))
        changed = np.full(kept.sum(), self.reference_[~kept].any())
        scorer._set_reference(self.reference_[kept], changed)
        return scorer

    def _set_reference(self, reference: np.ndarray, changed: np.ndarray) -> None:
        """Add reference people up to ``max_reference_``, and update the affected cohorts.

        ``changed`` marks the people whose templates are new. If one of them is a reference
        person, everyone's cohort is updated.
        """
        if n_free := self.max_reference_ - np.count_nonzero(reference):
            others = np.flatnonzero(~reference)
            added = others[sample_indices(len(others), n_free)]
            reference[added] = changed[added] = True
        self.reference_ = reference
        self._refresh(np.flatnonzero(changed | (changed & reference).any()))

    def _compute_opinions(self, sets: FrameSets) -> np.ndarray:
        opinions = np.full((len(sets), len(self.classes_)), np.nan)
        usable = np.flatnonzero(sets.lengths)
        jobs = [usable[batch] for batch in make_batch_slices(len(usable), self._batch_size)]
        score_rows = partial(self._score_rows, sets, np.arange(len(self.classes_)))
        batches = parallel_map(score_rows, jobs, getattr(self, "n_jobs", None), type(self).__name__)
        for rows, scores in zip(jobs, batches, strict=True):
            opinions[rows] = scores
        return opinions

    def _score_rows(self, sets: FrameSets, people: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._score(self._summarise(sets[rows]), people)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _require_usable(sets: FrameSets) -> None:
    if len(failed := np.flatnonzero(sets.lengths == 0)):
        raise UnusableCaptureError(sets.reasons[failed[0]], int(failed[0]))


def _find_first_duplicates(sets: FrameSets) -> np.ndarray:
    """Return, for each capture, the index of the first capture with the same frames."""
    first_rows: dict[bytes, int] = {}
    return np.array(
        [first_rows.setdefault(frames.tobytes(), row) for row, frames in enumerate(sets)]
    )
