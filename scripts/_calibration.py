"""Fit the shipped fusion to the simulated enrolments. docs/calibration.md states the method."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skbiofuse import ScoreCalibrator
from skbiofuse.fusion._calibrator import QUANTILE_LEVELS
from skbiofuse.verification._extraction import Ensemble
from skbiofuse.verification._model import list_claim_columns, make_classifier
from skbiofuse.verification._normalization import compute_device_features, compute_world_statistics
from skbiofuse.verification._side_information import SideInformation

from ._margins import TARGET_FAR, Conditions, find_threshold, fit_margins
from ._simulation import simulate_claims

_CLAIMS_PER_CLASS = 40_000  # drawn for each fit
# The total weight of each kind of domain. Only world/ has probes from another day throughout.
_KIND_WEIGHTS = {"world": 0.25, "real": 0.35, "simulated": 0.4}
# The side information on which a margin depends. Other measures would only identify the corpus.
_MARGIN_COLUMNS = (
    "sample_error",
    "own_score",
    "cohort_error",
    "cohort_affinity",
    "eye_visibility_enrolled",
)


@dataclass(frozen=True)
class Claims:
    """One expert's simulated claims."""

    rows: np.ndarray  # the opinion, then its side information
    labels: pd.DataFrame  # what each was drawn from

    def draw_training_indices(self, excluded: Collection[str] = ()) -> np.ndarray:
        """Draw equally many claims of each class by weight, from all groups but ``excluded``."""
        weights = self.labels["weight"] * ~self.labels["group"].isin(excluded)
        masks = (self.labels["is_genuine"], ~self.labels["is_genuine"])
        return np.concatenate([resample_indices(weights * m, _CLAIMS_PER_CLASS) for m in masks])


@cache
def load_claims(recipe: str, column: str) -> Claims:
    """Return `simulate_claims` with the labels ``kind``, ``corpus``, ``cell`` and ``weight``.

    A cell is a range of gallery sizes, or a newcomer, with one sample or with several.
    """
    table = simulate_claims(recipe, column)
    names = table["domain"].cat.categories.to_series()
    kinds = pd.Series("real", names).mask(names.str.startswith("world"), "world")
    kinds = kinds.mask(names.str.contains(", device"), "simulated")
    table["kind"] = table["domain"].map(kinds).astype("category")
    table["corpus"] = table["domain"].map(names.mask(kinds == "world", "world")).astype("category")
    sizes = np.where(table["is_newcomer"], 0, np.digitize(table["gallery_size"], [1, 2, 4, 11]))
    table["cell"] = 2 * sizes + (table["sample_count"] > 1)
    # An impostor would play babble on the client's own device. Most of it is mixed from world/.
    table = table[~table["is_babble"] | (table["kind"] == "world")].reset_index(drop=True)
    classes = ["corpus", "cell", "is_genuine", "is_babble"]
    counts = table.groupby(classes)["opinion"].transform("size")
    corpus_counts = table.groupby("kind")["corpus"].transform("nunique")
    table["weight"] = table["kind"].map(_KIND_WEIGHTS).astype(float) / corpus_counts / counts
    table.loc[table["is_babble"], "weight"] /= 3  # as one version beside the three of speech
    split = table.columns.get_loc("is_genuine")
    return Claims(table.iloc[:, :split].to_numpy(), table.iloc[:, split:])


@cache
def score_left_out_corpora(recipe: str, column: str, excluded: frozenset[str]) -> pd.Series:
    """Return each claim's LLR from a calibrator fitted without its corpus, nor ``excluded``.

    Most simulated devices are drawn from world/, so that corpus is never left out here. Its
    vectors come from experts that were trained without its people.
    """
    claims, llrs = load_claims(recipe, column), []
    groups = claims.labels["group"]
    for group in groups.cat.categories.difference(excluded):
        indices = claims.draw_training_indices({*excluded, group} - {"world"})
        calibrator = ScoreCalibrator(list(range(1, claims.rows.shape[1])))
        calibrator.fit(claims.rows[indices], claims.labels["is_genuine"][indices])
        rows = np.flatnonzero(groups == group)
        llrs.append(pd.Series(calibrator.transform(claims.rows[rows])[:, 0], rows))
    return pd.concat(llrs).sort_index()


def fit_fusion(recipe: str, ensemble: Ensemble, excluded: Collection[str] = ()) -> Pipeline:
    """Return the fitted fusion of an ensemble's experts, without the corpora ``excluded``."""
    names = list_claim_columns(ensemble, has_side_information=True)
    fusion = make_classifier(ensemble, None, True, target_far=TARGET_FAR, allow_missing=True)
    calibrator, fuser = fusion
    claims = [load_claims(recipe, expert.column) for expert in ensemble.experts]
    columns = [[index, *measures] for index, measures in calibrator.measures.items()]
    training = [own.draw_training_indices(excluded) for own in claims]
    parts = [
        pd.DataFrame(own.rows[indices], columns=np.take(names, own_columns)).assign(
            y=own.labels["is_genuine"].to_numpy(int)[indices]
        )
        for own, indices, own_columns in zip(claims, training, columns, strict=True)
    ]
    rows = pd.concat(parts)
    calibrator.fit(rows[names], rows["y"])
    for index, (own, own_columns) in enumerate(zip(claims, columns, strict=True)):
        _raise_impostor_quantiles(calibrator, index, own, np.take(names, own_columns), excluded)

    llrs = [score_left_out_corpora(recipe, e.column, frozenset(excluded)) for e in ensemble.experts]
    tables = [own.labels.loc[scores.index] for own, scores in zip(claims, llrs, strict=True)]
    indices, conditions = _pair_conditions(tables)
    scores = np.column_stack([own[rows] for own, rows in zip(llrs, indices, strict=True)])
    # The margins become part of each expert's quadratic form, in its standardised columns.
    features, positions = [], []
    for own, rows, own_columns in zip(claims, indices, columns, strict=True):
        fields = np.flatnonzero([names[c].endswith(_MARGIN_COLUMNS) for c in own_columns])
        selected = np.take(own_columns, fields)
        values = own.rows[rows][:, fields].clip(*calibrator.limits_[:, selected])
        values = (values - calibrator.means_[selected]) / calibrator.scales_[selected]
        features.append(np.column_stack([np.ones(len(rows)), np.nan_to_num(values)]))
        positions.append(np.ix_([0, *fields], [0, *fields]))
    for index, form in enumerate(fit_margins(scores.sum(axis=1), features, conditions)):
        calibrator.offsets_[index][positions[index]] -= form
        scores[:, index] -= np.vecdot(features[index] @ form, features[index])

    # The trials give the curves their shape, and the worst condition gives them their level.
    rows = np.hstack([scores, np.zeros_like(scores)])
    sample = resample_indices(conditions.weights, 10 * _CLAIMS_PER_CLASS)
    fuser.fit(rows[sample], conditions.genuine[sample].astype(int))
    levels = [find_threshold(column, conditions) for column in fuser.score_subsets(rows).T]
    fuser.threshold_curves_ += (levels - fuser.thresholds_)[:, None]
    fuser.set_target_far(TARGET_FAR)
    # Equal errors are for evaluations, which enrol many people on a real device.
    sample = resample_indices(conditions.weights * conditions.is_evaluation, 10 * _CLAIMS_PER_CLASS)
    balanced = clone(fuser).fit(rows[sample], conditions.genuine[sample].astype(int))
    fuser.equal_error_thresholds_ = balanced.equal_error_thresholds_
    fuser.equal_error_rate_ = balanced.equal_error_rate_
    return fusion


def pair_claims(first: pd.DataFrame, other: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Return, for each claim of ``first``, the index of a random one of ``other``.

    These are virtual pairings, with the same cell and class.
    """
    keys, matched = ["cell", "is_genuine"], np.zeros(len(first), dtype=int)
    candidates = other.groupby(keys).indices
    for key, rows in first.groupby(keys).indices.items():
        weights = other["weight"].to_numpy()[candidates[key]]
        matched[rows] = rng.choice(candidates[key], len(rows), p=weights / weights.sum())
    return other.index.to_numpy()[matched]


def fit_device_coefficients(recipes: Collection[str]) -> np.ndarray:
    """Regress the rise in impostors' upper quantile on the device features, over all experts.

    A last feature marks a client with one sample. It is not shipped: that allowance would reject
    nearly every such client, even for a strong expert.
    """
    claims = (load_claims(recipe, column) for recipe in recipes for column in ("audio", "face"))
    X, y = map(np.concatenate, zip(*map(_select_device_trials, claims), strict=True))

    def compute_pinball_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = (y > X @ coefficients) - TARGET_FAR
        return np.mean(slopes * (y - X @ coefficients)), -slopes @ X / len(y)

    return minimize(compute_pinball_loss, np.zeros(X.shape[1]), jac=True, tol=1e-9).x[:-1]


def _select_device_trials(claims: Claims) -> tuple[np.ndarray, np.ndarray]:
    """Return real devices' impostor features, and their opinions' excess over world/'s quantile."""
    labels, genuine = claims.labels, claims.labels["is_genuine"]
    is_world = (labels["kind"] == "world") & ~labels["is_degraded"]
    world = [claims.rows[is_world & mask, :1] for mask in (~genuine, genuine)]
    statistics = compute_world_statistics(*world)[:, 0]
    weights = labels["weight"] * (
        ~genuine & ~labels["is_degraded"] & (labels["kind"] != "simulated")
    )
    weights /= weights.groupby(labels["is_newcomer"]).transform("sum")  # newcomers count half
    rows = claims.rows[resample_indices(weights, _CLAIMS_PER_CLASS)].astype(np.float64)
    X = compute_device_features(
        SideInformation(*rows[:, -len(SideInformation._fields) :].T), statistics
    )
    y = (rows[:, 0] - np.quantile(world[0], 1 - TARGET_FAR)) / (statistics[2] - statistics[0])
    return np.column_stack([X, np.isnan(rows[:, 1 - len(SideInformation._fields)])]), y


def resample_indices(weights: pd.Series | np.ndarray, count: int) -> np.ndarray:
    """Return ``count`` indices in proportion to ``weights``, by systematic resampling."""
    totals = np.cumsum(np.asarray(weights))
    return totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])


def _raise_impostor_quantiles(
    calibrator: ScoreCalibrator, index: int, claims: Claims, names: Any, excluded: Collection[str]
) -> None:
    """Make ``max_expert_far`` hold in the worst real condition, and not just on average."""
    labels = claims.labels.query("kind != 'simulated' and not is_genuine and not is_newcomer")
    labels = labels[~labels["group"].isin(excluded) & (labels["gallery_size"] > 3)]
    rows = pd.DataFrame(claims.rows[labels.index], columns=names)
    outputs = calibrator.transform(rows.reindex(columns=calibrator.feature_names_in_))
    levels = pd.Series(1 - outputs[:, len(calibrator.slopes_) + index], labels.index)
    conditions = levels.groupby([labels[key] for key in ("corpus", "is_degraded", "is_babble")])
    worst = conditions.quantile(QUANTILE_LEVELS).unstack().max()
    quantiles = calibrator.impostor_quantiles_
    quantiles[index] = np.interp(np.fmax(worst, QUANTILE_LEVELS), QUANTILE_LEVELS, quantiles[index])


def _pair_conditions(tables: list[pd.DataFrame]) -> tuple[list[np.ndarray], Conditions]:
    """Return each expert's claim in every trial, and the trials' conditions.

    Each expert's claims are paired in turn with claims of the others from real devices. A
    condition is a corpus in one cell, as recorded or degraded. Paired newcomers form one,
    since the worst corpus's would be paired with devices that its people never used.
    """
    rng, parts, indices = np.random.default_rng(0), [], []
    for index, table in enumerate(tables):
        table = table[~table["is_newcomer"] | (table["kind"] != "simulated")]
        is_repeated = (table["kind"] != "simulated") & (len(tables) > 1)
        table = table.loc[table.index.repeat(np.where(is_repeated, 3, 1))]
        corpora = table["corpus"].cat.codes.mask(table["is_newcomer"] & (len(tables) > 1), -1)
        keys = [corpora, table["cell"], table["is_degraded"]]
        numbers = table.groupby([key.to_numpy() for key in keys]).ngroup().to_numpy()
        weights = table["weight"] / table.groupby(level=0)["weight"].transform("size")
        parts.append(table.assign(condition=numbers * len(tables) + index, weight=weights))
        partners = (other.query("kind != 'simulated' and not is_degraded") for other in tables)
        indices.append(
            [
                table.index.to_numpy() if i == index else pair_claims(table, p, rng)
                for i, p in enumerate(partners)
            ]
        )
    return list(np.hstack(indices)), Conditions.from_labels(pd.concat(parts))
