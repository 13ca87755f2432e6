"""The table and the sentences that say why claims were accepted or rejected."""

import numpy as np
import pandas as pd
from sklearn import config_context

from ..fusion import LLRSumFuser
from ._classifier import transform_rows
from ._model import Model

_NO_TEMPLATE = "none was enrolled for this person, or too few people are enrolled to compare"
_MISMATCH = "the capture does not match this person"
_UNCLEAR = "the capture is too noisy or unclear to confirm this person; try again"
# A capture is called unclear if a quality measure is this many standard deviations too low.
_MAX_QUALITY_DEFICIT = 2


@config_context(transform_output="default")
def explain_claims(
    model: Model, rows: np.ndarray, clients: np.ndarray, causes: np.ndarray, rejections: np.ndarray
) -> pd.DataFrame:
    """Tabulate every step from the ensemble's rows to the decisions.

    ``causes`` says why each expert's capture failed, and ``rejections`` why each countermeasure
    rejected the sample; "" where it did not.
    """
    fuser, experts = model.fuser, model.ensemble.experts
    table = model.make_frame(model.complete_rows(rows, clients))
    inputs = transform_rows(model.classifier, table)
    scores, opinions = fuser.score_samples(inputs), table.to_numpy()[:, : len(experts)]
    vetoes = np.full(opinions.shape, "", dtype=object)
    if isinstance(fuser, LLRSumFuser):
        evidence, fars = np.hsplit(np.asarray(inputs), 2)
        steps = {"llr": evidence, "far": fars}
        descriptions = np.where(_find_unclear_captures(model, table), _UNCLEAR, _MISMATCH)
        vetoes = np.where(fuser.find_failing_experts(inputs), descriptions, vetoes)
    else:
        evidence = model.compute_standard_scores(rows, clients)
        steps = {"z": evidence}
    columns = {
        f"{e.name}_{s}": values[:, i] for s, values in steps.items() for i, e in enumerate(experts)
    }
    subsets = np.isnan(opinions) @ (1 << np.arange(len(experts)).clip(max=30))
    verdicts = [
        _describe_decision(model, *claim)
        for claim in zip(scores, evidence, vetoes, causes, rejections, strict=True)
    ]
    columns |= {
        "fused": np.where(scores > -np.inf, fuser.score_subsets(inputs)[:, 0], -np.inf),
        "margin": fuser.thresholds_.take(subsets, mode="clip") - fuser.thresholds_[0],
        "score": scores,
        "threshold": model.threshold,
        "accepted": scores > model.threshold,
    }
    columns |= zip(("rejected_by", "reason"), zip(*verdicts, strict=True), strict=True)
    return pd.concat([table, pd.DataFrame(columns)], axis=1)


def _find_unclear_captures(model: Model, table: pd.DataFrame) -> np.ndarray:
    """Mark, by claim and expert, the captures of far lower quality than the enrolled ones.

    Without side information, the reference is the mean quality of the world's trials.
    """
    ensemble, trials = model.ensemble, model.make_frame(model.world.trials.rows)
    names = ensemble.names[len(ensemble.experts) :]
    enrolled = table.reindex(columns=[f"{name}_enrolled" for name in names]).set_axis(names, axis=1)
    deficits = (enrolled.fillna(trials[names].mean()) - table[names]) / trials[names].std()
    rows = [[column == e.column for e in ensemble.experts] for column in ensemble.measured_columns]
    masks = np.reshape(rows, (len(names), len(ensemble.experts)))
    return (deficits > _MAX_QUALITY_DEFICIT).to_numpy(float) @ masks > 0


def _describe_decision(
    model: Model,
    score: float,
    evidence: np.ndarray,
    vetoes: np.ndarray,
    causes: np.ndarray,
    rejections: np.ndarray,
) -> tuple[str, str]:
    """Return the modalities that rejected a claim, and the reason for the decision."""
    columns, threshold = [str(expert.column) for expert in model.ensemble.experts], model.threshold
    attacks = [
        (str(column), f"{name}: {text}")
        for (name, _, column), text in zip(model.ensemble.countermeasures, rejections, strict=True)
        if text
    ]
    absent = np.flatnonzero(np.isnan(evidence))
    faults = [(columns[index], causes[index] or _NO_TEMPLATE) for index in absent]
    side = "above" if score > threshold else "not above"
    reasons = [f"the score {score:.2f} is {side} the threshold {threshold:.2f}"]
    if score > threshold:
        rejecting = []
    elif attacks:
        rejecting, reasons, faults = [column for column, _ in attacks], [], attacks
    elif faults and score == -np.inf:
        rejecting, reasons = [column for column, _ in faults], []
    elif vetoes.any():
        rejecting = [columns[index] for index in np.flatnonzero(vetoes)]
        reasons = [f"{columns[index]}: {vetoes[index]}" for index in np.flatnonzero(vetoes)]
    else:
        rejecting = [columns[np.nanargmin(evidence)]]
        reasons += [f"{rejecting[0]} matches least"] * (len(set(np.delete(columns, absent))) > 1)
    # A cause beside an opinion is a remark, such as a second face.
    remarks = [(c, text) for c, text in zip(columns, causes, strict=True) if text]
    reasons += [f"{column}: {text}" for column, text in [*faults, *remarks]]
    return ", ".join(dict.fromkeys(rejecting)), "; ".join(dict.fromkeys(reasons))
