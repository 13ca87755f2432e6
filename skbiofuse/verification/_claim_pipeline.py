"""A fitted Pipeline that starts with an OpinionTransformer, used in place of a Verifier."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..metrics import decision_scores
from ._cross_validation import Trials
from ._model import Model, World, append_side_information
from ._opinion_transformer import OpinionTransformer
from ._shipped import find_shipped_world


def split_claim_pipeline(estimator: Any) -> tuple[OpinionTransformer, Pipeline]:
    """Split a fitted classifier of claims into its experts and its classifier of opinions.

    Parameters
    ----------
    estimator : Pipeline, or a search or FrozenEstimator over one
        Its first step is an OpinionTransformer.

    Returns
    -------
    transformer : OpinionTransformer
        The first step.
    classifier : Pipeline
        The other steps.

    Raises
    ------
    TypeError
        For any other estimator, which has no step that can enrol people or name the opinions.
    """
    steps = getattr(getattr(estimator, "best_estimator_", estimator), "steps", [])
    if len(steps) < 2 or not isinstance(steps[0][1], OpinionTransformer):
        raise TypeError(
            "expected a Verifier, or a Pipeline of an OpinionTransformer and a classifier; got "
            f"{type(estimator).__name__}. Apply a meta-estimator to the later steps only"
        )
    check_is_fitted(steps[0][1])
    return steps[0][1], Pipeline(steps[1:])


class PipelineModel(Model):
    """A model whose classifier is a Pipeline's later steps, with their own threshold."""

    threshold = 0.0

    @classmethod
    def from_steps(cls, transformer: OpinionTransformer, classifier: Pipeline) -> PipelineModel:
        """Wrap the result of `split_claim_pipeline`."""
        gallery = transformer.gallery_
        has_world = transformer.world is not None or find_shipped_world(gallery.ensemble)
        trials = Trials.from_rows(np.empty((0, 0)), np.empty(0, dtype=bool))
        world = World(trials, "given" if has_world else "clients")
        return cls(world, gallery, classifier, transformer.side_information)

    def score_claims(self, rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
        """Return each claim's score; ``-inf`` where no expert has an opinion."""
        is_scored = ~np.isnan(rows[:, : len(self.ensemble.experts)]).all(axis=1)
        if self.has_side_information:
            rows = append_side_information(self.gallery, rows, clients)
        scores = np.full(len(rows), -np.inf)
        if len(rows := rows[is_scored]):
            has_names = hasattr(self.classifier, "feature_names_in_")
            X = self.make_frame(rows) if has_names else rows
            scores[is_scored] = decision_scores(self.classifier, X)
        return scores
