"""The face-profile expert of Sanderson and Paliwal (1999)."""

import math
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import FrameSets, find_people, make_batch_slices
from ._base import BaseScorer
from ._distance_maps import Pairs, Reference
from ._simplex import minimize_simplex

# A point's weight depends on its height below the tip of the nose, since the mouth and chin move.
_HEIGHTS, _WEIGHTS = (0.25, 0.4, 0.9, 1.1), (1, 0.15, 0.15, 0.35)
_FULL_PROFILE_WEIGHT = 110  # the total weight of a profile that nothing hides
_N_POINTS = 96  # the number of a probe's points that are matched
_SOFTNESS = 0.005  # c in the cost, in nose lengths
_OCCLUSION_COST = 0.008  # the cost of a hidden part: about that of two people's foreheads and noses
_FIRST_STEP, _TOL = 0.3, 2e-5
_PAIRS_PER_BATCH, _MAPS_PER_BATCH = 4096, 512


@dataclass
class ProfileTemplate:
    """A person's enrolled contours, and those of them that probes are matched against."""

    contours: list[np.ndarray]
    references: list[Reference]


@dataclass
class Alignment:
    """A probe's profile, aligned with a reference profile.

    Parameters
    ----------
    points : ndarray of complex, shape (n_points,)
        The probe's points after alignment, as ``x + iy`` in the reference's coordinates.
    reference : Reference
        The enrolled profile that it was aligned with.
    opinion : float
        How well they match. Higher is more alike.
    """

    points: np.ndarray  # the probe after its best move, as x + iy
    reference: Reference
    opinion: float


class ChamferScorer(BaseScorer):
    r"""Compare face profiles by chamfer matching.

    Each reference profile is stored with its distance map :math:`D`. The tips of the noses are
    aligned, and a downhill simplex then shifts, scales and turns the probe to minimise

    .. math:: r = \operatorname{mean}_i\; c \log(1 + D(T p_i) / (c s)),

    where :math:`T` is the move, :math:`s` its scale and :math:`c` is 0.005 nose lengths, past
    which a stray point costs ever less. The points :math:`p_i` are those that both profiles show,
    taken mostly from the forehead and nose, which expression leaves alone. The opinion is
    :math:`-(v r + 0.008 (1 - v))` for the person's nearest reference, where :math:`v` is the
    fraction of a whole profile that was compared: a hidden part counts as a mismatch.

    A capture is a contour as ProfileTransformer gives it, a row per point. The first two columns
    are x and y; any others are not used.

    Parameters
    ----------
    max_references : int or None, default=4
        How many of a person's profiles are kept as references; None keeps all, and the paper
        keeps 1. Each profile is matched with the one before it in a ring, and those whose two
        matches are best are kept.
    max_shift : float, default=0.2
        Limit of the shift along each axis, in nose lengths.
    max_scale : float, default=1.2
        Limit of the factor by which a probe grows or shrinks.
    max_rotation : float, default=15
        Limit of the rotation, in degrees.
    max_moves : int, default=100
        Maximum number of moves of each simplex.
    n_jobs : int, optional
        Number of batches of probes matched at once.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people, sorted.
    templates_ : sequence
        Each person's ``contours`` and ``references``.

    References
    ----------
    Sanderson and Paliwal, "Multi-modal person verification system based on face profiles and
    speech", Proc. ISSPA, 1999, sections 2 and 3.3.

    Examples
    --------
    >>> y = np.linspace(-1.5, 1.5, 120)
    >>> small, large = (np.c_[size * (np.exp(-8 * y**2) - 1), y] for size in (0.3, 0.5))
    >>> scorer = ChamferScorer().fit([small, large], ["ann", "bob"])
    >>> scorer.predict([1.1 * large + 0.05]).tolist()
    ['bob']
    """

    def __init__(
        self,
        max_references: int | None = 4,
        max_shift: float = 0.2,
        max_scale: float = 1.2,
        max_rotation: float = 15.0,
        max_moves: int = 100,
        n_jobs: int | None = None,
    ) -> None:
        self.max_references = max_references
        self.max_shift = max_shift
        self.max_scale = max_scale
        self.max_rotation = max_rotation
        self.max_moves = max_moves
        self.n_jobs = n_jobs

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        if self.max_references is not None:
            check_scalar(self.max_references, "max_references", Integral, min_val=1)
        check_scalar(self.max_shift, "max_shift", Real, min_val=0)
        check_scalar(self.max_scale, "max_scale", Real, min_val=1)
        check_scalar(self.max_rotation, "max_rotation", Real, min_val=0, max_val=180)
        check_scalar(self.max_moves, "max_moves", Integral, min_val=0)
        check_array(sets.frames, ensure_min_features=2, estimator=self)  # a point needs x and y
        return self._summarise(sets)

    def _summarise(self, sets: FrameSets) -> FrameSets:
        return sets.with_frames(sets.frames[:, 0].astype(float) + 1j * sets.frames[:, 1])

    def _template(self, summaries: FrameSets, previous: ProfileTemplate | None) -> ProfileTemplate:
        contours = (previous.contours if previous else []) + [batch.copy() for batch in summaries]
        references = [Reference.from_contour(contour) for contour in contours]
        if self.max_references is not None and len(contours) > self.max_references:
            ring = np.arange(len(contours))
            distances = self._match_pairs(contours, references, ring, np.roll(ring, 1))[0]
            ranks = (distances + np.roll(distances, -1)).argsort(kind="stable")
            references = [references[index] for index in ranks[: self.max_references]]
        return ProfileTemplate(contours, references)

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        references_by_person = [self.templates_[person].references for person in people]
        references = [
            reference
            for person_references in references_by_person
            for reference in person_references
        ]
        probes, columns = list(summaries), []
        for batch in make_batch_slices(
            len(references), min(_PAIRS_PER_BATCH // len(probes), _MAPS_PER_BATCH)
        ):
            # A reference's pairs are neighbours, so that its map stays in cache.
            reference_indices, probe_indices = np.indices(
                (len(references[batch]), len(probes))
            ).reshape(2, -1)
            distances = self._match_pairs(
                probes, references[batch], probe_indices, reference_indices
            )[0]
            columns.append(distances.reshape(-1, len(probes)).T)
        start_indices = np.cumsum([0, *map(len, references_by_person)])[:-1]
        return -np.minimum.reduceat(np.hstack(columns), start_indices, axis=1)

    def align(self, profile: np.ndarray, person: object) -> Alignment:
        """Align one profile with a person's nearest reference.

        Parameters
        ----------
        profile : ndarray of shape (n_points, 2)
            A contour from ProfileTransformer.
        person : str or int
            An enrolled person.

        Returns
        -------
        Alignment
            The moved ``points``, the ``reference`` with its ``contour`` and map of signed
            ``distances``, and the ``opinion``. Points are complex, ``x + iy``.
        """
        check_is_fitted(self)
        sets, _ = self._check_enrolment([profile], [person], reset=False)
        (contour,) = self._summarise(sets)
        references = self.templates_[find_people(self.classes_, [person])[0]].references
        reference_indices = np.arange(len(references))
        distances, factors, shifts = self._match_pairs(
            [contour], references, 0 * reference_indices, reference_indices
        )
        best = distances.argmin()
        aligned = factors[best] * contour + shifts[best]
        return Alignment(aligned, references[best], -float(distances[best]))

    def _match_pairs(
        self,
        probes: list[np.ndarray],
        references: list[Reference],
        probe_indices: np.ndarray,
        reference_indices: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Match ``probes[probe_indices[i]]`` on ``references[reference_indices[i]]``.

        Returns each distance, and the ``a`` and ``b`` of the move ``a * point + b``.
        """
        pairs, compared_fractions = self._make_pairs(
            probes, references, probe_indices, reference_indices
        )
        start = np.zeros((len(probe_indices), 4), dtype=np.float32)
        moves, residuals = minimize_simplex(
            pairs.compute_residuals, start, _FIRST_STEP, self.max_moves, _TOL
        )
        factors, centres = pairs.compute_transforms(moves, np.arange(len(probe_indices)))
        return (
            _add_occlusion_cost(residuals, compared_fractions),
            factors,
            centres - factors * pairs.centres,
        )

    def _make_pairs(
        self,
        probes: list[np.ndarray],
        references: list[Reference],
        probe_indices: np.ndarray,
        reference_indices: np.ndarray,
    ) -> tuple[Pairs, np.ndarray]:
        """Return the pairs to optimise, and the fraction of a profile that each compares."""
        points, visible_fractions = (
            np.array(batch)[probe_indices]
            for batch in zip(*map(_sample_points, probes), strict=True)
        )
        weights = np.empty(points.shape)
        order = reference_indices.argsort(kind="stable")
        ends = reference_indices[order].searchsorted(np.arange(len(references) + 1)).tolist()
        for reference, (start, end) in zip(references, pairwise(ends), strict=True):
            rows = order[start:end]
            weights[rows] = reference.covers_heights(points.take(rows, axis=0))
        weights += 1e-3  # so that they are never all zero
        limits = self.max_shift, math.log(self.max_scale), math.radians(self.max_rotation)
        totals = weights.sum(axis=1)
        pairs = Pairs(
            references, reference_indices, points, weights / totals[:, None], limits, _SOFTNESS
        )
        return pairs, np.minimum(visible_fractions * totals / _N_POINTS, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on tables, whose rows are one-point contours
        return tags


def _add_occlusion_cost(residuals: np.ndarray, compared_fractions: np.ndarray) -> np.ndarray:
    """Count the occluded fraction as a mismatch, since a partial profile matches more easily."""
    return compared_fractions * residuals + (1 - compared_fractions) * _OCCLUSION_COST


def _sample_points(contour: np.ndarray) -> tuple[np.ndarray, float]:
    """Sample points with a density that follows their weight, and return the visible fraction."""
    cumulative = np.interp(contour.imag, _HEIGHTS, _WEIGHTS).cumsum()
    indices = cumulative.searchsorted(cumulative[-1] * (np.arange(_N_POINTS) + 0.5) / _N_POINTS)
    return contour[indices], cumulative[-1] / _FULL_PROFILE_WEIGHT
