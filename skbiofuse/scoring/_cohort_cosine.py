"""Cosine scoring in a space that is whitened by the other enrolled people."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ..base import FrameSets, make_batch_slices, sample_indices
from ._base import BaseScorer
from ._vectors import normalize_rows

_N_KEPT = 4  # vectors of each person that join the cohort
_DUPLICATE_COSINE = 0.9999  # vectors with this cosine are copies of one capture
_MIN_ENERGY = 1e-12


@dataclass(frozen=True)
class SampledTemplate:
    """The sum of a person's unit vectors, and a few of those vectors."""

    total: np.ndarray
    kept: np.ndarray  # (n_kept, n_features)


@dataclass(frozen=True)
class _Cohort:
    """The cohort's vectors, and the inverse of their regularised Gram matrix.

    Each member has a block of ``_N_KEPT`` rows, padded with zeros. Two blocks of zeros follow
    the members'. Leaving out one of those changes nothing, so they represent non-members.
    """

    members: np.ndarray  # indices in classes_
    vectors: np.ndarray
    precision: np.ndarray

    def find_rows(self, people: np.ndarray, spare: int) -> np.ndarray:
        """Return each person's rows, of shape (n_people, _N_KEPT); ``spare`` is 0 or 1."""
        block = self.members.searchsorted(people)
        block[np.append(self.members, np.nan)[block] != people] = len(self.members) + spare
        return block[:, None] * _N_KEPT + np.arange(_N_KEPT)


class _Projected(NamedTuple):
    """Vectors, their ridge regression on the cohort, and their squared whitened length."""

    vectors: np.ndarray
    products: np.ndarray
    coefficients: np.ndarray
    energy: np.ndarray


class CohortCosineScorer(BaseScorer):
    r"""Score vectors by their cosine, discounting what the other enrolled people share.

    The opinion of a probe :math:`x` on a person whose unit vectors sum to :math:`t` is

    .. math:: \frac{x^T M t}{\sqrt{x^T M x \; t^T M t}}, \qquad
              M = \Big(I + \lambda \sum_j S_j\Big)^{-1},

    where :math:`S_j` is the mean of :math:`v v^T` over up to four unit vectors of cohort member
    :math:`j`. The cohort is the other enrolled people, at most 100, and never holds the claimed
    person. With one person enrolled this is the plain cosine. As people join, the directions
    that their camera, microphone or room gives them all are damped. Nothing is learnt but the
    templates, so `forget` exactly undoes `enroll`. A copy of a kept vector is not enrolled again.

    Parameters
    ----------
    adaptation : float, default=2.0
        The weight :math:`\lambda` of each cohort member. 0 gives the plain cosine.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people.

    See Also
    --------
    EmbeddingScorer : Cosine or PLDA scoring with a model that is fixed by ``fit``.

    Notes
    -----
    The vectors should be centred on world data first, as `SessionCompensator` does.

    Examples
    --------
    >>> device = np.array([0, 0, 0, 2])
    >>> scorer = CohortCosineScorer().fit(np.eye(4)[:3] + device, ["ann", "bob", "cy"])
    >>> scorer.transform([np.eye(4)[0] + device]).round(2).tolist()  # the plain cosines are 0.8
    [[1.0, 0.51, 0.51]]
    """

    requires_cohort = False

    def __init__(self, adaptation: float = 2.0) -> None:
        self.adaptation = adaptation

    def leave_out_trials(
        self, impostors: np.ndarray, people: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Score enrolled people against one another as if each impostor were a stranger.

        Parameters
        ----------
        impostors, people : ndarray of int
            Indices in ``classes_`` of the impostors, and of the claimed people.

        Returns
        -------
        opinions : ndarray of shape (n_impostors, 4, n_people)
            Those of each impostor's kept vectors, with the impostor out of the cohort. NaN
            marks a claim on oneself, and the vectors that an impostor lacks.
        cosines : ndarray of the same shape
            The same trials without any adaptation.
        own : ndarray of shape (n_people,)
            The mean cosine of each kept vector of a person with the rest of their template, or
            NaN for someone with one vector.
        """
        cohort = self._get_cohort()
        probes = self._project_vectors(self._stack_kept_vectors(impostors))
        probe_rows = np.arange(len(probes.vectors)).reshape(-1, 1, _N_KEPT, 1)
        opinions, cosines = np.full((2, len(impostors), _N_KEPT, len(people)), np.nan)
        for batch in make_batch_slices(len(people), 64):
            claimed = people[batch]
            templates = self._project_templates(claimed)
            is_impostor_trial = impostors[:, None] != claimed
            impostor_rows = np.where(
                is_impostor_trial[..., None],
                cohort.find_rows(impostors, 1)[:, None],
                cohort.find_rows(np.array([-1]), 1),
            )
            left_out = np.dstack(np.broadcast_arrays(impostor_rows, cohort.find_rows(claimed, 0)))
            x = probes.coefficients[probe_rows, left_out[:, :, None]]
            t = templates.coefficients[np.arange(len(claimed))[:, None], left_out][:, :, None]
            plain_cosines = (probes.vectors @ templates.vectors.T).astype(np.float64)
            inner = plain_cosines - probes.products @ templates.coefficients.T
            shape = (len(impostors), _N_KEPT, len(claimed))
            scores = self._compute_cosines(
                left_out,
                (x, probes.energy.reshape(-1, 1, _N_KEPT)),
                (t, templates.energy[:, None]),
                inner.reshape(shape).swapaxes(1, 2),
            ).swapaxes(1, 2)
            valid = probes.vectors.any(axis=1).reshape(-1, _N_KEPT, 1) & is_impostor_trial[:, None]
            opinions[..., batch] = np.where(valid, scores, np.nan)
            cosines[..., batch] = np.where(valid, plain_cosines.reshape(shape), np.nan)
        own_cosines = [
            self._compute_own_cosines(people[batch])
            for batch in make_batch_slices(len(people), 256)
        ]
        return opinions, cosines, np.concatenate(own_cosines)

    def compute_cohesion(self, people: np.ndarray) -> float:
        """Compute the mean cosine of these people's kept vectors with the others' templates.

        Parameters
        ----------
        people : ndarray of int
            Indices in ``classes_``.

        Returns
        -------
        float
            Near 0 unless the people share a device; NaN for fewer than two people.
        """
        if len(people) < 2:
            return np.nan
        templates = [self.templates_[person] for person in people]
        sums = np.stack([template.kept.sum(axis=0) for template in templates])
        directions = normalize_rows(np.stack([template.total for template in templates]))
        total = np.vecdot(sums, directions.sum(axis=0) - directions).sum()
        return float(total / (sum(len(t.kept) for t in templates) * (len(people) - 1)))

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        check_scalar(self.adaptation, "adaptation", Real, min_val=0)
        return self._summarise(sets)

    def _summarise(self, sets: FrameSets) -> FrameSets:
        return FrameSets.from_rows(normalize_rows(sets.means()).astype(sets.dtype))

    def _template(self, summaries: FrameSets, previous: SampledTemplate | None) -> SampledTemplate:
        previous_vectors = summaries.frames[:0] if previous is None else previous.kept
        total, kept = (
            (0 if previous is None else previous.total),
            np.vstack([previous_vectors, summaries.frames]),
        )
        # Copies of a capture would look like samples with unusually high mutual scores.
        distinct = ~np.tril(kept @ kept.T > _DUPLICATE_COSINE, -1).any(axis=1)
        total, kept = (
            total + summaries.frames[distinct[len(previous_vectors) :]].sum(axis=0),
            kept[distinct],
        )
        return SampledTemplate(total, kept[sample_indices(len(kept), _N_KEPT)])

    def _refresh(self, stale: np.ndarray) -> None:
        # The cohort is built on first use, so that enrolling costs no matrix inverse.
        self._cache: list[_Cohort] = []

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        probes, opinions = self._project_vectors(summaries.frames), []
        for batch in make_batch_slices(len(people), 256):
            templates, left_out = (
                self._project_templates(people[batch]),
                self._get_cohort().find_rows(people[batch], 0),
            )
            inner = (
                probes.vectors @ templates.vectors.T - probes.products @ templates.coefficients.T
            )
            x = probes.coefficients[:, left_out].swapaxes(0, 1)
            t = np.take_along_axis(templates.coefficients, left_out, axis=1)[:, None]
            opinions.append(
                self._compute_cosines(
                    left_out, (x, probes.energy), (t, templates.energy[:, None]), inner.T
                )
            )
        return np.vstack(opinions).T

    def _compute_own_cosines(self, people: np.ndarray) -> np.ndarray:
        templates = [self.templates_[person] for person in people]
        kept = self._stack_kept_vectors(people).reshape(len(people), _N_KEPT, -1)
        others = np.stack([template.total for template in templates])[:, None] - kept
        counts = np.array([len(template.kept) for template in templates])
        cosines = np.vecdot(kept, normalize_rows(others)).sum(axis=1) / counts
        return np.where(counts > 1, cosines, np.nan)

    def _compute_cosines(
        self,
        left_out: np.ndarray,
        probes: tuple[np.ndarray, np.ndarray],
        templates: tuple[np.ndarray, np.ndarray],
        inner: np.ndarray,
    ) -> np.ndarray:
        """Return whitened cosines once the rows ``left_out`` are removed from the cohort.

        With P the precision and a, b two vectors' coefficients on those rows S, removing the
        rows adds ``a @ inv(P[S, S]) @ b`` to their inner product. ``probes`` and ``templates``
        hold those coefficients and the squared lengths, and ``inner`` the inner products.
        """
        (x, x_energy), (t, t_energy) = probes, templates
        precision = self._get_cohort().precision
        inverse = np.linalg.inv(precision[left_out[..., None], left_out[..., None, :]])
        x_restored = x @ inverse
        x_energy = x_energy + np.vecdot(x_restored, x)
        t_energy = t_energy + np.vecdot(t @ inverse, t)
        return (inner + np.vecdot(x_restored, t)) / np.sqrt(
            np.maximum(x_energy * t_energy, _MIN_ENERGY)
        )

    def _stack_kept_vectors(self, people: np.ndarray, n_spare: int = 0) -> np.ndarray:
        """Stack people's kept vectors in blocks, and append ``n_spare`` blocks of zeros."""
        total = self.templates_[0].total
        stacked = np.zeros((len(people) + n_spare, _N_KEPT, len(total)), total.dtype)
        for block, person in zip(stacked, people, strict=False):
            kept = self.templates_[person].kept
            block[: len(kept)] = kept
        return stacked.reshape(-1, len(total))

    def _project_templates(self, people: np.ndarray) -> _Projected:
        return self._project_vectors(
            normalize_rows(np.stack([self.templates_[p].total for p in people]))
        )

    def _project_vectors(self, vectors: np.ndarray) -> _Projected:
        cohort = self._get_cohort()
        products = (vectors @ cohort.vectors.T).astype(np.float64)
        coefficients = products @ cohort.precision
        energy = np.vecdot(vectors, vectors) - np.vecdot(products, coefficients)
        return _Projected(vectors, products, coefficients, energy)

    def _get_cohort(self) -> _Cohort:
        cache = self.__dict__.setdefault("_cache", [])
        if not cache:
            members = np.flatnonzero(self.reference_ & (self.adaptation > 0))
            vectors = self._stack_kept_vectors(members, n_spare=2)
            counts = [len(self.templates_[person].kept) for person in members]
            ridge = np.repeat([*(count / self.adaptation for count in counts), 1, 1], _N_KEPT)
            cache.append(
                _Cohort(members, vectors, np.linalg.inv(vectors @ vectors.T + np.diag(ridge)))
            )
        return cache[0]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_cache"}
