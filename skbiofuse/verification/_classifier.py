"""The classifier of claims: a Verifier's ``fusion``, with its threshold set on the trials."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from ..base import InputError
from ..fusion import BaseFuser, BaseThresholdFuser, LLRSumFuser, ScoreCalibrator, ThresholdFuser
from ._captures import flatten_steps
from ._cross_validation import Trials
from ._folds import MIN_PEOPLE


def make_default_fusion() -> Pipeline:
    """Return the fusion of both ready recipes, unfitted.

    Returns
    -------
    Pipeline
        A `ScoreCalibrator` and an `LLRSumFuser`. A Verifier tells them its columns and rates.
    """
    return make_pipeline(ScoreCalibrator(), LLRSumFuser())


def build_classifier(fusion: Any, measures: list[list[int]], column_count: int) -> Pipeline:
    """Return an unfitted Pipeline that ends in a `BaseThresholdFuser`, with its columns declared.

    The opinions come first among ``column_count`` columns. ``measures`` lists, for each expert,
    the columns that describe its claims. Declarations that a step already has are kept.
    """
    fusion = make_default_fusion() if fusion is None else clone(fusion)
    steps, expert_count = flatten_steps(fusion), len(measures)
    quality = list(range(expert_count, column_count)) or None
    is_calibrated = [type(step) for step in steps[-2:]] == [ScoreCalibrator, LLRSumFuser]
    if is_calibrated:
        steps[-2].output_far = True
        steps[-1].quality = list(range(expert_count, 2 * expert_count))
    for step in steps if quality else ():
        if getattr(step, "quality", "") is None:
            step.quality = quality
            if getattr(step, "measures", "") is None:
                step.measures = dict(enumerate(measures))
        if isinstance(step, ScoreCalibrator):  # it passes none of those columns on
            break
    return fusion if is_calibrated else make_pipeline(ThresholdFuser(fusion, quality))


def fit_classifier(
    classifier: Pipeline, trials: Trials, names: list[str], is_empirical: bool = False
) -> Pipeline:
    """Fit a copy of the classifier to complete trials, whose columns are ``names``."""
    check_trials(trials)
    if isinstance(calibrator := (classifier := clone(classifier))[0], ScoreCalibrator):
        # The trials of one pair of people are correlated, so together they count as one.
        calibrator.alpha *= len(trials.pair) / len(np.unique(trials.pair))

    def fit_copy(training: Trials) -> Pipeline:
        rows = pd.DataFrame(training.rows, columns=names)
        with config_context(transform_output="default"):
            return clone(classifier).fit(rows, training.genuine.astype(int))

    def score_subsets(fitted: Pipeline, rows: np.ndarray) -> np.ndarray:
        return fitted[-1].score_subsets(transform_rows(fitted, pd.DataFrame(rows, columns=names)))

    fitted, folds = fit_copy(trials), np.unique(trials.fold)
    scores = score_subsets(fitted, trials.rows)
    # This package's fusers have few parameters. Any other classifier may overfit its trials, so
    # each fold is scored by a copy that has not seen it.
    if len(folds) > 1 and not isinstance(flatten_steps(get_fusion(fitted))[-1], BaseFuser):
        for is_held_out in trials.fold == folds[:, None]:
            fold_classifier = fit_copy(trials.take(~is_held_out))
            scores[is_held_out] = score_subsets(fold_classifier, trials.rows[is_held_out])
    fitted[-1].fit_thresholds(scores, trials.genuine, trials.pair, trials.condition, is_empirical)
    return fitted


def get_fusion(classifier: Pipeline) -> Any:
    """Return the fitted form of the parameter ``fusion``."""
    return classifier[-1].estimator_ if isinstance(classifier[-1], ThresholdFuser) else classifier


def transform_rows(classifier: Pipeline, rows: pd.DataFrame) -> Any:
    """Return the input of the classifier's last step."""
    with config_context(transform_output="default"):
        for _, step in classifier.steps[:-1]:
            rows = step.transform(rows)
    return rows


def copy_fuser(classifier: Pipeline) -> tuple[Pipeline, BaseThresholdFuser]:
    """Return a copy of the classifier and its own last step, whose thresholds may be changed."""
    name, fuser = classifier.steps[-1]
    return Pipeline([*classifier.steps[:-1], (name, fuser := copy(fuser))]), fuser


def check_trials(trials: Trials) -> None:
    """Raise an InputError unless the trials can set a threshold."""
    if not trials.genuine.any():
        raise InputError(
            "no genuine claim can be cross-validated, because nobody has a second sample: give "
            "two or more samples a person. One is enough only for the default and pretrained "
            "experts, and for columns that have a degrader"
        )
    if len(np.unique(trials.pair[~trials.genuine])) < MIN_PEOPLE:
        raise InputError(
            f"too few people have every modality to tell how strangers score: at least "
            f"{MIN_PEOPLE} enrolled people, or else background people, must have them all"
        )
