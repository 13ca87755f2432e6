"""Checks at enrolment that a name has one person's samples, and a person has one name."""

from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..base import InputError, find_people, group_rows, sample_indices
from ._clients import Gallery
from ._extraction import Extracted
from ._model import Model
from ._pairs import enrol_separately

# An added sample must pass at this false acceptance rate. It is lenient, since people add samples
# because their template no longer serves them well.
_ADDED_SAMPLE_FAR = 0.2
# Samples are of two people if their likelihood ratio is below this. For calibrated ratios, it also
# bounds the share of one person's samples that are refused (Markov's inequality).
_MAX_MISMATCH_RATIO = 1e-3
_MAX_INDEPENDENT_PAIRS = 2  # samples from one sitting are correlated, so more pairs add little
_DUPLICATE_ERROR_RATE = 0.01  # that any two people in a gallery are taken for one
_MAX_COMPARED_SAMPLES = 12  # of one person
_MAX_COMPARED_CLIENTS = 1000  # the latest enrolled
_REMEDY = "pass force=True, or --force to the command"


def check_identities(
    model: Model,
    clients: np.ndarray,
    y: np.ndarray,
    gallery: Gallery,
    extracted: Extracted,
    indices: np.ndarray,
) -> None:
    """Raise an InputError if a batch of samples is not of the people named.

    ``clients`` holds each sample's index among the clients of ``model``, or -1 for a new name, and
    ``y`` its name. The batch is the samples at ``indices``, and ``gallery`` already holds it.
    """
    is_new, names = clients[indices] < 0, y[indices]
    _check_added_samples(model, extracted.take(np.flatnonzero(~is_new)), clients[indices[~is_new]])
    if model.has_side_information and is_new.any():  # only the shipped ratios are calibrated
        new_samples = extracted.take(np.flatnonzero(is_new))
        _check_consistency(model, new_samples, names[is_new])
        _check_duplicates(model.set_gallery(gallery), new_samples, names[is_new])


def _check_added_samples(model: Model, samples: Extracted, clients: np.ndarray) -> None:
    """Refuse samples that do not match the enrolled clients whose names they bear."""
    if not len(clients):
        return
    rows = model.compute_listed_rows(samples, np.arange(len(clients)), clients)
    z = pd.DataFrame(model.compute_standard_scores(rows, clients))
    # Each sample must pass on the opinions that it has (Stouffer's sum), and each expert on the
    # mean of a client's samples. A sample without any opinion is refused.
    combined = z.sum(axis=1) / np.sqrt(z.count(axis=1))
    means = z.groupby(clients).transform("mean").min(axis=1)
    is_refused = ~(np.minimum(combined, means) >= -ndtri(_ADDED_SAMPLE_FAR)).to_numpy()
    if is_refused.any():
        client = clients[is_refused][0]
        rows = samples.summaries[0].rows[is_refused & (clients == client)]
        raise InputError(
            f"the samples in rows {rows.tolist()} do not match the "
            f"{model.gallery.names.tolist()[client]!r} who is enrolled, and could let a second "
            "person in under that name. If they are the same person, on another camera or "
            f"microphone say, {_REMEDY}"
        )


def _check_consistency(model: Model, samples: Extracted, names: np.ndarray) -> None:
    """Refuse a name whose samples fall into two groups that do not match each other."""
    groups = [rows[sample_indices(len(rows), _MAX_COMPARED_SAMPLES)] for rows in group_rows(names)]
    if not (groups := [rows for rows in groups if len(rows) > 1]):
        return
    pairs = np.vstack([list(product(rows, repeat=2)) for rows in groups]).T
    separate = enrol_separately(
        model, samples, np.arange(len(samples)), [[]] * len(samples.summaries)
    )
    llrs = separate.sum_llrs(separate.compute_listed_rows(samples, *pairs), pairs[1])
    ends = np.cumsum([len(rows) ** 2 for rows in groups])
    for rows, matrix in zip(groups, np.split(llrs, ends[:-1]), strict=True):
        is_first, llr = _split_samples(matrix.reshape(len(rows), len(rows)))
        if llr < np.log(_MAX_MISMATCH_RATIO):
            first, second = (
                samples.summaries[0].rows[rows[m]].tolist() for m in (is_first, ~is_first)
            )
            raise InputError(
                f"the samples of {names.tolist()[rows[0]]!r} in rows {first} and in rows {second} "
                f"seem to be of two people, who could both get in. If they are one, {_REMEDY}"
            )


def _split_samples(llrs: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mask of one side of the least likely bipartition, and the LLR of its sides."""
    count = len(llrs)
    masks = (2 * np.arange(2 ** (count - 1) - 1) + 1)[:, None] >> np.arange(count) & 1
    sizes = masks.sum(axis=1)
    means = np.vecdot(masks @ (llrs + llrs.T), 1 - masks) / (2 * sizes * (count - sizes))
    totals = means * np.minimum(np.minimum(sizes, count - sizes), _MAX_INDEPENDENT_PAIRS)
    return masks[totals.argmin()].astype(bool), float(totals.min())


def _check_duplicates(model: Model, samples: Extracted, names: np.ndarray) -> None:
    """Refuse a new name whose samples match another client. ``model`` holds them all."""
    gallery, groups = model.gallery, group_rows(names)
    if len(gallery.ids) < 2:
        return
    # A first pass without the cohort, which holds the samples themselves, finds one candidate.
    experts = [replace(e, scorer=_disable_adaptation(e.scorer)) for e in model.ensemble.experts]
    unadapted = model.set_gallery(replace(gallery.set_experts(experts), has_cohort=False))
    recent = np.argsort(gallery.ids)[-_MAX_COMPARED_CLIENTS:]
    all_rows = unadapted.ensemble.compute_rows(samples, gallery.ids[recent])
    strict = model.set_target_far(_DUPLICATE_ERROR_RATE / len(gallery.ids) ** 2)
    for rows in groups:
        (own,) = find_people(gallery.names, names[rows[:1]])
        similarities = np.nansum(all_rows[rows, :, : len(experts)], axis=(0, 2))
        best = np.where(recent == own, -np.inf, similarities).argmax()
        candidate = np.full(len(rows), recent[best])
        if unadapted.sum_llrs(all_rows[rows, best], candidate).mean() <= 0:
            continue
        others, candidate = (
            strict.set_gallery(gallery.remove_clients([own])),
            candidate - (candidate > own),
        )
        scores = others.score_claims(
            others.compute_listed_rows(samples, rows, candidate), candidate
        )
        if scores.mean() > strict.threshold:
            name, other = gallery.names[[own, recent[best]]].tolist()
            raise InputError(
                f"{name!r} and {other!r} seem to be one person, whom forget would then not remove. "
                f"Enrol those samples under one name or, if they are two people, {_REMEDY}"
            )


def _disable_adaptation(scorer: Any) -> Any:
    return copy(scorer).set_params(adaptation=0)
