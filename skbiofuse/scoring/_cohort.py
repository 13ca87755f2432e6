"""One Gaussian mixture per person, normalised by a cohort of other people's."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ..base import FrameSets, group_rows, make_batch_slices, sample_indices
from . import _gmm
from ._base import BaseScorer

_KEPT_FRAMES = 128  # per person, to measure distances to people who enrol later
_MAX_FRAMES = 200_000  # per person and enrolment; more adds nothing to a few Gaussians


@dataclass(frozen=True)
class ClientModel:
    """A person's sufficient statistics, packed mixture, sample of frames and cohort."""

    statistics: np.ndarray
    packed: np.ndarray
    sample: np.ndarray
    cohort: np.ndarray  # indices among the reference people


class CohortGMMScorer(BaseScorer):
    r"""Score frames with each person's Gaussian mixture against a cohort of other people's.

    With :math:`L(X|\lambda)` the mean log-likelihood of the frames, the opinion on person
    :math:`C` is :math:`L(X|\lambda_C) - \log \frac{1}{B} \sum_b \exp L(X|\lambda_b)` over the
    :math:`B` cohort models (Sanderson and Paliwal 2003, eq. 1-6). Half the cohort is close to
    the person and half far, each half maximally spread (Reynolds 1995).

    Parameters
    ----------
    n_components : int, default=8
        Diagonal Gaussians per person. A person with too few frames gets fewer.
    n_cohort : int, default=10
        Cohort size, or all other people when there are fewer. 0 gives plain log-likelihoods.
    frames_per_component : int, optional
        The frames that a person needs for each Gaussian. By default ``n_features + 1``.
    max_iter : int, default=10
        EM iterations.
    variance_prior : float, default=16.0
        Each variance is drawn towards the within-person variance of all people, as if by this
        many frames. It decides the variances of a few stills and vanishes for speech.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    random_state : int or RandomState, default=0
        Seeds the choice of starting means.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people.
    pooled_variance_ : ndarray of shape (n_features,)
        Within-person variance, as a fraction of each feature's total variance.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> frames = [rng.normal(shift, size=(200, 3)) for shift in (0, 2, 4)]
    >>> scorer = CohortGMMScorer().fit(frames, ["ann", "bob", "cy"])
    >>> scorer.predict([rng.normal(2, size=(50, 3))]).tolist()
    ['bob']
    """

    frames_per_component: int | None = None  # for scorers that were stored without it

    def __init__(
        self,
        n_components: int = 8,
        n_cohort: int = 10,
        *,
        frames_per_component: int | None = None,
        max_iter: int = 10,
        variance_prior: float = 16.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_cohort = n_cohort
        self.frames_per_component = frames_per_component
        self.max_iter = max_iter
        self.variance_prior = variance_prior
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def mixtures_(self) -> list[_gmm.Mixture]:  # numpydoc ignore=RT01
        """Each person's ``weights``, ``means`` and ``variances``, in the features' own units."""
        centre, scale = self.standardiser_.centre, self.standardiser_.scale
        mixtures = (self._estimate_mixture(template.statistics) for template in self.templates_)
        return [
            _gmm.Mixture(m.weights, m.means * scale + centre, m.variances * scale**2)
            for m in mixtures
        ]

    @property
    def cohorts_(self) -> list[np.ndarray]:  # numpydoc ignore=RT01
        """The people in each person's cohort, the close ones first."""
        reference = self.classes_[self.reference_]
        return [reference[template.cohort] for template in self.templates_]

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.n_cohort, "n_cohort", Integral, min_val=0)
        if self.frames_per_component is not None:
            check_scalar(self.frames_per_component, "frames_per_component", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.variance_prior, "variance_prior", Real, min_val=0)
        self.n_iter_ = self.max_iter
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.standardiser_ = _gmm.Standardiser.from_frames(sets.frames)
        rows = sample_indices(len(sets.frames), 4000 + 16 * int(people.max()))
        owners = np.repeat(people, sets.lengths)[rows]
        frames = sets.frames[rows[owners >= 0]] / self.standardiser_.scale
        groups = [frames[group] for group in group_rows(owners[owners >= 0])]
        scatter = sum(len(group) * group.var(axis=0) for group in groups)
        # A prior of eight frames at half the total variance covers people with one frame each.
        self.pooled_variance_ = (scatter + 8 * 0.5) / (len(frames) - len(groups) + 8)
        return sets

    def _estimate_mixture(self, statistics: np.ndarray) -> _gmm.Mixture:
        return _gmm.Mixture.from_statistics(statistics, self.pooled_variance_, self.variance_prior)

    def _template(self, summaries: FrameSets, previous: ClientModel | None) -> ClientModel:
        frames = summaries.frames
        if previous is None:
            max_components = len(frames) // (self.frames_per_component or frames.shape[1] + 1)
            statistics = _gmm.train_mixture(
                frames[:: -(-len(frames) // _MAX_FRAMES)],
                self.standardiser_,
                int(np.clip(max_components, 1, self.n_components)),
                self.max_iter,
                np.random.default_rng(self.seed_),
                self.pooled_variance_,
                self.variance_prior,
            )
        else:
            added = _gmm.accumulate_statistics(frames, self.standardiser_, previous.packed)
            statistics = previous.statistics + added
            frames = np.concatenate(
                [previous.sample, frames[sample_indices(len(frames), _KEPT_FRAMES)]]
            )
        sample = frames[sample_indices(len(frames), _KEPT_FRAMES)]
        packed = self._estimate_mixture(statistics).pack_parameters()
        return ClientModel(statistics, packed, sample, np.zeros(0, int))

    def _refresh(self, stale: np.ndarray) -> None:
        if self.n_cohort == 0 or len(stale) == 0:
            return
        reference = np.flatnonzero(self.reference_)
        reference_distances = self._compute_distances(reference, reference)
        templates = list(self.templates_)
        for batch in make_batch_slices(len(stale), 256):
            people = stale[batch]
            is_reference = np.array_equal(people, reference)
            distances = (
                reference_distances if is_reference else self._compute_distances(people, reference)
            )
            for person, row in zip(people, distances, strict=True):
                others = np.flatnonzero(reference != person)
                cohort = select_cohort(row, reference_distances, others, self.n_cohort)
                templates[person] = replace(templates[person], cohort=cohort)
        self.templates_ = templates

    def _compute_distances(self, people: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return Reynolds' distance: the sum of the two own-to-other log-likelihood ratios."""

        def _compute_losses(speakers: np.ndarray, models: np.ndarray) -> np.ndarray:
            samples = FrameSets.from_list([self.templates_[i].sample for i in speakers])
            scored, columns = np.unique(np.concatenate([speakers, models]), return_inverse=True)
            likelihoods = self._compute_log_likelihoods(samples, scored)
            self_likelihoods = likelihoods[np.arange(len(speakers)), columns[: len(speakers)]]
            return self_likelihoods[:, None] - likelihoods[:, columns[len(speakers) :]]

        forward = _compute_losses(people, others)
        return forward + (forward if people is others else _compute_losses(others, people)).T

    def _compute_log_likelihoods(self, sets: FrameSets, people: np.ndarray) -> np.ndarray:
        likelihoods = np.empty((len(sets), len(people)))
        for batch in make_batch_slices(len(people), 256):
            stacked = _gmm.stack_models(
                [self.templates_[person].packed for person in people[batch]]
            )
            likelihoods[:, batch] = _gmm.compute_mean_log_likelihoods(
                sets.frames, sets.offsets, self.standardiser_, stacked
            )
        return likelihoods

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        cohorts = [self.templates_[person].cohort for person in people]
        sizes = np.array([len(cohort) for cohort in cohorts])
        if not sizes.all():  # n_cohort=0, or nobody else is enrolled
            return self._compute_log_likelihoods(summaries, people)
        members = np.flatnonzero(self.reference_)[np.concatenate(cohorts)]
        scored = np.union1d(people, members)
        likelihoods = self._compute_log_likelihoods(summaries, scored)
        background, starts = likelihoods[:, scored.searchsorted(members)], sizes.cumsum() - sizes
        maxima = np.maximum.reduceat(background, starts, axis=1)
        sums = np.add.reduceat(np.exp(background - maxima.repeat(sizes, axis=1)), starts, axis=1)
        return likelihoods[:, scored.searchsorted(people)] - maxima - np.log(sums / sizes)  # eq. 6


def select_cohort(
    distances: np.ndarray, between: np.ndarray, candidates: np.ndarray, size: int
) -> np.ndarray:
    """Select a maximally spread close half and far half among the candidates (Reynolds 1995).

    Parameters
    ----------
    distances : ndarray of shape (n_people,)
        From the client to each reference person.
    between : ndarray of shape (n_people, n_people)
        Between the reference people.
    candidates : ndarray of int
        The people who may be chosen.
    size : int
        The number to choose.

    Returns
    -------
    ndarray of int
        The cohort, with the close half first.
    """
    ranked = candidates[np.argsort(distances[candidates], kind="stable")]
    if len(ranked) <= size:
        return ranked
    distances = np.maximum(distances, 1e-12)
    n_far = size // 2
    n_close = size - n_far
    middle = max(n_close, len(ranked) // 2)
    halves = [
        (ranked[:middle][: 4 * n_close], n_close, between / distances),
        (ranked[middle:][::-1][: 4 * n_far], n_far, between * distances),
    ]
    cohort: list[int] = []
    for shortlist, count, diversity in halves:
        total = np.zeros(len(shortlist))
        for _ in range(count):  # the closest or farthest first, then those least like the chosen
            best = total.argmax()
            cohort.append(shortlist[best])
            total += diversity[shortlist[best], shortlist]
            total[best] = -np.inf
    return np.array(cohort)
