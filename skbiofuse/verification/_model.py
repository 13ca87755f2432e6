"""A fitted Verifier's whole state, and the path from opinions to a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn import config_context
from sklearn.pipeline import Pipeline

from ..base import make_batch_slices, sample_indices
from ..fusion import BaseThresholdFuser, LLRSumFuser, compute_upper_bounds
from ._classifier import build_classifier, check_trials, copy_fuser, fit_classifier, transform_rows
from ._clients import Gallery
from ._cross_validation import Trials
from ._extraction import Ensemble, Extracted
from ._normalization import compute_device_features, compute_world_statistics, normalize_opinions
from ._shipped import find_shipped_world, is_default_fusion, load_device_coefficients
from ._side_information import SideInformation

_CLAIMS_PER_BATCH = 2**14


@dataclass(frozen=True)
class World:
    """The out-of-fold trials of the world model, whose other parts are the experts' steps."""

    trials: Trials
    source: Literal["shipped", "given", "clients"]  # "given" is from fit_world


@dataclass(frozen=True)
class Model:
    """The world model, the gallery and the classifier of claims.

    A Verifier replaces its model whole, so a call in another thread never sees half a change.
    """

    world: World
    gallery: Gallery
    classifier: Pipeline  # it ends in a BaseThresholdFuser
    # Whether claim rows end with side information, as the shipped calibrators take them.
    # Otherwise the side information normalises the opinions.
    has_side_information: bool = False
    is_tuned: bool = False
    is_threshold_manual: bool = False
    countermeasures: Sequence[tuple[str, Any, Any]] = ()

    @classmethod
    def from_parameters(cls, world: World, gallery: Gallery, fusion: Any, **settings: Any) -> Model:
        """Use the shipped classifier for these parts, or else fit one to the world's trials.

        ``settings`` are ``target_far``, ``allow_missing`` and ``max_expert_far``.
        """
        ensemble = gallery.ensemble
        shipped = find_shipped_world(ensemble) if world.source == "shipped" else None
        names = list_claim_columns(ensemble, has_side_information=True)
        if shipped is not None and (classifier := shipped.get_classifier(fusion, names)):
            classifier, fuser = copy_fuser(classifier)
            fuser.set_params(**settings).set_target_far(fuser.target_far)
            return cls(World(shipped.trials, "shipped"), gallery, classifier, True)
        classifier = make_classifier(ensemble, fusion, False, **settings)
        trials = replace(world.trials, rows=world.trials.rows[:, : len(ensemble.names)])
        classifier = fit_classifier(classifier, trials, ensemble.names)
        return cls(World(trials, world.source), gallery, classifier)

    @property
    def ensemble(self) -> Ensemble:
        """The experts and the other parts that read captures."""
        return replace(self.gallery.ensemble, countermeasures=list(self.countermeasures))

    @property
    def fuser(self) -> BaseThresholdFuser:
        """The classifier's last step, which holds the thresholds."""
        return self.classifier.steps[-1][1]

    @property
    def threshold(self) -> float:
        """The score that a claim must exceed."""
        return self.fuser.threshold_

    @property
    def search_threshold(self) -> float:
        """The threshold for a search of the gallery, which is one claim for each client."""
        fuser = self.fuser
        rate = fuser.equal_error_rate_ if fuser.target_far == "eer" else fuser.target_far
        rates = (rate, rate / max(len(self.gallery.ids), 1))
        per_claim, per_search = (fuser.compute_thresholds(rate)[0] for rate in rates)
        return self.threshold + max(per_search - per_claim, 0)

    @cached_property
    def columns(self) -> pd.Index:
        """The names of a claim row's columns."""
        return pd.Index(list_claim_columns(self.ensemble, self.has_side_information))

    @cached_property
    def world_statistics(self) -> np.ndarray:
        """The result of `compute_world_statistics` on the world's clean trials."""
        rows = (self.world.trials.select_clean_rows(label) for label in (False, True))
        return compute_world_statistics(*(r[:, : len(self.ensemble.experts)] for r in rows))

    @cached_property
    def _threshold_surplus(self) -> np.ndarray:
        """What each expert's upper bound at 1% has over its quantile, in the units of a device.

        Few trials raise the threshold by this much, which counts towards the device's allowance.
        """
        trials, (mean, deviation, genuine_mean) = self.world.trials, self.world_statistics
        trials = trials.take(~trials.genuine & (trials.condition == 0))
        scores = (trials.rows[:, : len(mean)] - mean) / deviation
        bounds = [compute_upper_bounds(z, trials.pair, np.array([0.01]))[0] for z in scores.T]
        separations = np.maximum((genuine_mean - mean) / deviation, 1)
        return np.fmax(bounds - np.quantile(scores, 0.99, axis=0), 0) / separations

    def set_gallery(self, gallery: Gallery) -> Model:
        """Return a copy with other clients.

        Once no template depends on a stored copy of the shipped steps, today's replace it.
        """
        if self.world.source == "shipped" and not len(gallery.ids) + len(gallery.background_ids):
            shipped = find_shipped_world(gallery.ensemble)
            gallery = replace(gallery, ensemble=shipped.ensemble) if shipped else gallery
        return replace(self, gallery=gallery)

    def set_countermeasures(self, entries: list[tuple[str, Any, Any]]) -> Model:
        """Return a model that screens probes with these detectors, and shares the gallery."""
        return replace(self, countermeasures=entries) if entries else self

    def refit_classifier(self, trials: Trials, fusion: Any, **settings: Any) -> Model:
        """Return a copy whose classifier and empirical thresholds are fitted to complete rows.

        A shipped calibrator is kept, since a few clients cannot show what side information means.
        """
        trials = trials.select_complete(len(self.ensemble.experts))
        if self.has_side_information and is_default_fusion(fusion):
            classifier, fuser = copy_fuser(self.classifier)
            check_trials(trials)
            llrs = transform_rows(classifier, self.make_frame(trials.rows))
            scores = fuser.set_params(**settings).score_subsets(llrs)
            fuser.fit_thresholds(scores, trials.genuine, empirical=True)
        else:
            classifier = make_classifier(
                self.ensemble, fusion, self.has_side_information, **settings
            )
            classifier = fit_classifier(classifier, trials, list(self.columns), is_empirical=True)
        return replace(self, classifier=classifier, is_tuned=True, is_threshold_manual=False)

    def set_target_far(self, rate: float | str) -> Model:
        """Return a copy whose thresholds are set for ``rate``."""
        classifier, fuser = copy_fuser(self.classifier)
        fuser.set_target_far(rate)
        return replace(self, classifier=classifier, is_threshold_manual=False)

    def set_threshold(self, threshold: float) -> Model:
        """Return a copy with a threshold that the user chose."""
        classifier, fuser = copy_fuser(self.classifier)
        fuser.threshold_ = threshold
        return replace(self, classifier=classifier, is_threshold_manual=True)

    def complete_rows(self, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
        """Return the classifier's input, from the ensemble's rows and each claimed client."""
        if self.has_side_information:
            return append_side_information(self.gallery, rows, clients)
        # Equal errors promise no rate, so the world's trials stand as they are for their people.
        is_rate_promised = self.fuser.target_far != "eer"
        is_in_world, rows = self.gallery.is_in_world[clients], rows.copy()
        selected = np.flatnonzero(~is_in_world | is_rate_promised)
        side = SideInformation(
            *np.moveaxis(self.gallery.get_side_information(clients[selected]), 2, 0)
        )
        shares = compute_device_features(side, self.world_statistics) @ load_device_coefficients()
        shares = (shares - self._threshold_surplus) * (
            ~is_in_world[selected, None] & is_rate_promised
        )
        for index, expert in enumerate(self.ensemble.experts):
            rows[selected, index] -= expert.get_offsets(self.gallery.ids[clients[selected]])
        opinions = np.ix_(selected, range(len(self.ensemble.experts)))
        rows[opinions] = normalize_opinions(rows[opinions], side, self.world_statistics, shares)
        return rows

    def make_frame(self, rows: np.ndarray) -> pd.DataFrame:
        """Name the columns of complete rows."""
        return pd.DataFrame(rows, columns=self.columns, copy=False)

    @config_context(transform_output="default")
    def score_claims(self, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
        """Return each claim's score, from the ensemble's rows and each claimed client."""
        scores = np.empty(len(rows))
        for batch in make_batch_slices(len(rows), _CLAIMS_PER_BATCH):
            frame = self.make_frame(self.complete_rows(rows[batch], clients[batch]))
            scores[batch] = self.fuser.score_samples(transform_rows(self.classifier, frame))
        return scores

    def compute_standard_scores(self, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
        """Return each opinion in standard deviations above impostors' on the claimed client."""
        rows, expert_count = self.complete_rows(rows, clients), len(self.ensemble.experts)
        if not isinstance(self.fuser, LLRSumFuser):
            return (rows[:, :expert_count] - self.world_statistics[0]) / self.world_statistics[1]
        return -ndtri(transform_rows(self.classifier, self.make_frame(rows))[:, expert_count:])

    def sum_llrs(self, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
        """Return each claim's log-likelihood ratio from the default fusion, with no threshold."""
        outputs = transform_rows(
            self.classifier, self.make_frame(self.complete_rows(rows, clients))
        )
        return np.nansum(outputs[:, : len(self.ensemble.experts)], axis=1)

    def score_matrix(self, rows: np.ndarray) -> np.ndarray:
        """Score rows of shape (n_samples, n_clients, n_columns)."""
        clients = np.tile(np.arange(rows.shape[1]), len(rows))
        scores = self.score_claims(rows.reshape(len(clients), rows.shape[2]), clients)
        return scores.reshape(rows.shape[:2])

    def compute_listed_rows(
        self, extracted: Extracted, samples: np.ndarray, clients: np.ndarray
    ) -> np.ndarray:
        """Return the ensemble's row of ``samples[i]`` claiming ``clients[i]``, for each i."""
        return self.ensemble.compute_listed_rows(extracted, samples, self.gallery.ids[clients])

    @cached_property
    def expected_frr(self) -> float:
        """The share of the world's clean genuine trials that would fail on these clients."""
        rows = self.world.trials.select_clean_rows(genuine=True)
        clients = sample_indices(len(self.gallery.ids), 32)
        if not len(clients):
            return np.nan
        if not self.has_side_information:
            rows = rows[sample_indices(len(rows), 200)]
            scores = self.score_claims(np.tile(rows, (len(clients), 1)), clients.repeat(len(rows)))
            return float(np.mean(scores <= self.threshold))
        # The shipped trials have their own side information, so each client gets the quarter
        # with the nearest sample count and gallery size.
        claims = self.complete_rows(rows[: len(clients), : len(self.ensemble.names)], clients)
        counts = self.columns.str.endswith(("_sample_error", "_cohort_error"))
        distances = np.abs(rows[:, None, counts] - claims[:, counts]).sum(axis=2)
        is_rejected = self.classifier.score_samples(self.make_frame(rows)) <= self.threshold
        is_nearest = distances <= np.quantile(distances, 0.25, axis=0)
        return float(np.mean(is_rejected @ is_nearest.astype(float) / is_nearest.sum(axis=0)))


def append_side_information(gallery: Gallery, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
    """Return the rows followed by each claimed client's quality and `SideInformation`."""
    side, quality = gallery.get_side_information(clients), gallery.compute_enrolled_quality(clients)
    return np.hstack([rows, quality, side.reshape(len(rows), np.prod(side.shape[1:]))])


def list_claim_columns(ensemble: Ensemble, has_side_information: bool) -> list[str]:
    """Name the columns of a claim row."""
    if not has_side_information:
        return ensemble.names
    enrolled = [f"{name}_enrolled" for name in ensemble.names[len(ensemble.experts) :]]
    side = [f"{e.name}_{field}" for e in ensemble.experts for field in SideInformation._fields]
    return [*ensemble.names, *enrolled, *side]


def make_classifier(
    ensemble: Ensemble, fusion: Any, has_side_information: bool, **settings: Any
) -> Pipeline:
    """Return the unfitted classifier of an ensemble's claim rows, with ``settings`` applied."""
    experts, measured = ensemble.experts, ensemble.measured_columns
    masks = np.array([[c == e.column for c in measured] for e in experts], dtype=bool)
    if has_side_information:
        own_fields = np.eye(len(experts), dtype=bool).repeat(len(SideInformation._fields), axis=1)
        masks = np.hstack([masks, masks, own_fields])
    measures = [(len(experts) + np.flatnonzero(mask)).tolist() for mask in masks]
    classifier = build_classifier(fusion, measures, len(experts) + masks.shape[1])
    fuser = classifier[-1]
    if isinstance(fuser, LLRSumFuser):
        defaults = LLRSumFuser().get_params()
        for name in (name for name in settings if getattr(fuser, name) != defaults[name]):
            raise ValueError(f"set {name} on the Verifier, which overrides that of its LLRSumFuser")
    fuser.set_params(**{k: v for k, v in settings.items() if k in fuser.get_params(deep=False)})
    return classifier
