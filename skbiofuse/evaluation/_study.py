"""Learn thresholds and fusers on development scores, and measure them on other scores.

Whatever needs scikit-learn is imported where it is used, so that ``skbiofuse metrics`` starts fast.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import metrics
from ..base import InputError, progress
from ..io import ScoreTable
from ._system import System

Splits = list[tuple[np.ndarray, np.ndarray]]
_N_FOLDS = 5
_DECISION_METRICS = ("n_false_accepts", "n_false_rejects", "far", "frr", "total_error", "hter")


@dataclass(frozen=True, eq=False)
class Study:
    """The result of :func:`study_scores`.

    Parameters
    ----------
    results : DataFrame
        A row per system, best first, with the values of :func:`~skbiofuse.metrics.summary`.
        Where there are both spoofs and zero-effort impostors, it also has ``n_spoof``,
        ``zero_effort_far``, ``spoof_far``, ``a_dcf`` and ``min_a_dcf``.
    basis : str
        What the results were measured on: ``"evaluation"`` claims, ``"people"`` or ``"claims"``
        held out by cross-validation, the ``"same"`` claims that set the thresholds, claims at
        a ``"given"`` threshold, or claims decided by a ``"saved"`` system.
    dev, tested : ScoreTable
        The claims learned from and the claims measured on; one table without evaluation claims.
    systems : dict of System
        Each fitted on all the development claims.
    scores, thresholds : dict
        Each system's scores for ``tested.trials_of(system)``, and its threshold. Under
        cross-validation each claim has the threshold of its own split.
    """

    results: pd.DataFrame
    basis: str
    dev: ScoreTable
    tested: ScoreTable
    systems: dict[str, System]
    scores: dict[str, np.ndarray]
    thresholds: dict[str, Any]

    @property
    def best(self) -> str:
        """The first system.

        Returns
        -------
        str
            Its name.
        """
        return self.results.index[0]

    def labels(self, name: str) -> np.ndarray:
        """Return the labels that go with a system's ``scores``.

        Parameters
        ----------
        name : str
            The system.

        Returns
        -------
        ndarray of bool, shape (n_claims,)
            True for a genuine claim.
        """
        return self.tested.trials_of(name).labels

    def margins(self, name: str) -> np.ndarray:
        """Return a system's scores minus its threshold.

        Parameters
        ----------
        name : str
            The system.

        Returns
        -------
        ndarray of shape (n_claims,)
            Above 0 for an accepted claim.
        """
        return self.scores[name] - self.thresholds[name]

    def uncertainty(self) -> pd.DataFrame:
        """Return each system's 95% intervals, and its paired comparison with the best.

        People are resampled if the table names them, otherwise claims.

        Returns
        -------
        DataFrame
            ``far_low`` to ``hter_high``. Where the systems share their trials, there follow the
            ``difference`` of HTER from the best system's, ``difference_low``,
            ``difference_high`` and ``p_value``.
        """
        from ._intervals import compare_systems, confidence_intervals

        claimed, actual = self.tested.people() or (None, None)
        rows = {}
        for name in progress(self.results.index, "Resampling"):
            genuine, margins = self.labels(name), self.margins(name)
            intervals = confidence_intervals(genuine, margins, claimed, actual)
            row = {
                f"{r}_{e}": intervals.at[r, e]
                for r in ("far", "frr", "hter")
                for e in ("low", "high")
            }
            if name != self.best and not self.tested.own_rows:
                paired = compare_systems(genuine, margins, self.margins(self.best), claimed, actual)
                hter = paired.loc["hter", "difference":]
                row |= hter.rename({"low": "difference_low", "high": "difference_high"}).to_dict()
            rows[name] = row
        return pd.DataFrame.from_dict(rows, orient="index")


def study_scores(
    dev: ScoreTable,
    evaluation: ScoreTable | None = None,
    fusers: Mapping[str, Any] | None = None,
    *,
    far: float | None = None,
    threshold: float | None = None,
    quality: Sequence[str] = (),
    prior: float = 0.01,
    cost_fr: float = 1.0,
    cost_fa: float = 1.0,
    a_dcf: Mapping[str, Sequence[float]] | None = None,
) -> Study:
    """Compare systems and their fusions, with everything learned on development claims.

    A claim that has no score is rejected and counted, never dropped. Systems are ranked by their
    total error on the development claims, so the evaluation claims do not select the best system. A
    system that is mostly lower for genuine development claims is taken for a distance and
    negated, with a warning, unless ``threshold`` is given.

    Parameters
    ----------
    dev : ScoreTable
        Labelled claims, from which fusers and thresholds are learned.
    evaluation : ScoreTable, optional
        Labelled claims to measure on. Without them, fusers and their thresholds are
        cross-validated (by :class:`ClaimsSplit` where ten or more people are named); with no
        fusers either, the thresholds are measured on the claims that set them.
    fusers : dict of name to classifier, optional
        Unfitted. Each is given all the score columns, then the ``quality`` columns.
    far : float, optional
        Set each threshold for this false acceptance rate. By default, for equal errors.
    threshold : float, optional
        Use this threshold for every system instead.
    quality : list of str, default=()
        Columns that are not systems.
    prior : float, default=0.01
        The probability of a genuine claim, for the detection costs.
    cost_fr, cost_fa : float, default=1
        The costs of a false rejection and of a false acceptance.
    a_dcf : dict, optional
        The ``priors`` and ``costs`` of :func:`~skbiofuse.metrics.a_dcf`, for tables with spoofs.

    Returns
    -------
    Study
        The error rates, scores and fitted systems.

    Raises
    ------
    InputError
        If a table lacks labels, a class or a system, or if the systems to fuse were scored on
        different trials.

    Examples
    --------
    >>> from skbiofuse.fusion import LogisticFuser
    >>> genuine = np.arange(2000) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(2 * genuine, size=(2, 2000))
    >>> table = ScoreTable(pd.DataFrame({"face": scores[0], "voice": scores[1]}), genuine)
    >>> study_scores(table, fusers={"logistic": LogisticFuser()}).best
    'logistic'
    """
    if far is not None and threshold is not None:
        raise ValueError("give far or threshold, not both")
    if threshold is not None and not np.isfinite(threshold):
        raise ValueError(f"the threshold must be finite; got {threshold}")
    dev = dev.with_quality(quality)
    tested = dev if evaluation is None else evaluation.with_quality(quality)
    for table in (dev, tested):
        _check_table(table, list(dev.scores), is_fused=bool(fusers))
    systems = _make_systems(dev, fusers or {}, list(quality))
    rule = threshold if threshold is not None else "eer" if far is None else "far"
    options: dict[str, Any] = {"prior": prior, "cost_fr": cost_fr, "cost_fa": cost_fa}
    options["far"] = 0.01 if far is None else far
    basis = "same" if threshold is None else "given"
    splits: Splits = []
    if evaluation is not None:
        basis = "evaluation"
    elif fusers:
        basis, splits = _make_splits(dev)

    scores, results, ranks = {}, {}, {}
    thresholds: dict[str, Any] = {}
    for name in progress(list(systems), "Systems"):
        system, scores[name], dev_result = _fit_system(
            systems[name], dev.trials_of(name), rule, options
        )
        systems[name], results[name], thresholds[name] = system, dev_result, dev_result["threshold"]
        if evaluation is not None:
            trials = tested.trials_of(name)
            scores[name] = system.score(trials.scores)
            results[name] = metrics.summary(
                trials.labels, scores[name], thresholds[name], **options
            )
        elif splits:
            scores[name], thresholds[name] = _cross_validate(system, dev, splits, rule, options)
            decision_result = metrics.summary(dev.labels, scores[name] - thresholds[name])
            held_out_result = metrics.summary(
                dev.labels, scores[name], dev_result["threshold"], **options
            )
            results[name] = dev_result = held_out_result | {
                key: decision_result[key] for key in _DECISION_METRICS
            }
        results[name] |= _compute_spoof_metrics(tested, scores[name], thresholds[name], a_dcf)
        ranks[name] = dev_result["total_error"], dev_result["min_cllr"]
    order = sorted(ranks, key=ranks.__getitem__)
    ranked = pd.DataFrame([results[name] for name in order], pd.Index(order, name="system"))
    return Study(ranked, basis, dev, tested, systems, scores, thresholds)


def measure_system(
    table: ScoreTable,
    name: str,
    system: System,
    threshold: float,
    *,
    a_dcf: Mapping[str, Sequence[float]] | None = None,
    **options: float,
) -> Study:
    """Measure a system that was fitted earlier, at its threshold, learning nothing.

    Parameters
    ----------
    table : ScoreTable
        Labelled claims, with the system's columns.
    name : str
        The system's name.
    system : System
        One of an earlier study's ``systems``.
    threshold : float
        Its threshold.
    a_dcf : dict, optional
        The ``priors`` and ``costs`` of :func:`~skbiofuse.metrics.a_dcf`, for tables with spoofs.
    **options : float
        ``far``, ``prior``, ``cost_fr`` and ``cost_fa``, as for :func:`~skbiofuse.metrics.summary`.

    Returns
    -------
    Study
        Of this one system, with the basis ``"saved"``.
    """
    table = table.with_quality(system.quality)
    _check_table(table, system.columns, is_fused=system.fuser is not None)
    scores = system.score(table.trials_of(name).scores)
    result = metrics.summary(table.trials_of(name).labels, scores, threshold, **options)
    result |= _compute_spoof_metrics(table, scores, threshold, a_dcf)
    results = pd.DataFrame([result], pd.Index([name], name="system"))
    return Study(results, "saved", table, table, {name: system}, {name: scores}, {name: threshold})


def _check_table(table: ScoreTable, columns: list[str], is_fused: bool) -> None:
    if missing_columns := [column for column in columns if column not in table.scores]:
        raise InputError(f"the evaluation scores lack {', '.join(missing_columns)}")
    if is_fused and table.own_rows:
        raise InputError("to be fused, the systems must list the same trials in the same order")
    if table.labels.all() or not table.labels.any():
        raise InputError(
            f"there are no {'impostor' if table.labels.any() else 'genuine'} claims among the "
            f"{len(table):,} read in the format {table.format!r}. If that is not the files' "
            "format, add a header that names the columns"
        )


def _make_systems(
    dev: ScoreTable, fusers: Mapping[str, Any], quality: list[str]
) -> dict[str, System]:
    columns = [column for column in dev.scores if column not in quality]
    if not columns:
        raise InputError("there is no column of scores")
    fused = {
        f"{name} (fused)" if name in columns else name: System(columns, fuser, quality)
        for name, fuser in fusers.items()
    }
    return fused | {column: System([column]) for column in columns}


def _fit_system(
    system: System, dev: ScoreTable, rule: float | str, options: dict[str, Any]
) -> tuple[System, np.ndarray, dict[str, float]]:
    """Learn a system's fuser or sign, and return its development scores and their summary."""
    system = system.fitted(dev.scores, dev.labels)
    scores = system.score(dev.scores)
    result = metrics.summary(dev.labels, scores, rule, **options)
    if system.fuser is not None and 0 < abs(result["threshold"]) < 1e-14:
        # This is the fuser's own threshold of zero, found again with a rounding error.
        result = metrics.summary(dev.labels, scores, 0.0, **options)
    if system.fuser is None and _is_distance(dev.labels, scores, result["eer"]):
        action = "If it is a distance, say so"
        if isinstance(rule, str):
            system = replace(system, is_distance=True)
            scores = system.score(dev.scores)
            result = metrics.summary(dev.labels, scores, rule, **options)
            action = "It is taken for a distance, and its scores and threshold are negated. Say so"
        warnings.warn(
            f"{system.columns[0]} is mostly lower for genuine claims. {action} with --distance "
            "or ScoreTable.recode",
            stacklevel=3,
        )
    return system, scores, result


def _is_distance(genuine: np.ndarray, scores: np.ndarray, eer: float) -> bool:
    """Return whether the EER of the claims that have a score is above 0.5."""
    scored = scores > -np.inf
    if scored.all():
        return eer > 0.5
    has_both = genuine[scored].any() and not genuine[scored].all()
    return bool(has_both) and metrics.eer(genuine[scored], scores[scored]) > 0.5


def _compute_spoof_metrics(
    table: ScoreTable, scores: np.ndarray, threshold: Any, options: Mapping[str, Any] | None
) -> dict[str, float]:
    """Compute separate error rates for spoofs and zero-effort impostors, if there are both."""
    genuine, spoof = table.labels, table.spoof
    if spoof is None or (genuine | spoof).all():
        return {}
    margins = scores - threshold
    return {
        "n_spoof": int(spoof.sum()),
        "zero_effort_far": metrics.far(genuine[~spoof], margins[~spoof]),
        "spoof_far": metrics.far(genuine[spoof], margins[spoof]),
        "a_dcf": metrics.a_dcf(genuine, margins, spoof, **options or {}),
        "min_a_dcf": metrics.min_a_dcf(genuine, scores, spoof, **options or {}),
    }


def _make_splits(dev: ScoreTable) -> tuple[str, Splits]:
    from sklearn.model_selection import StratifiedKFold

    from ._people import ClaimsSplit, encode_people

    genuine, people = dev.labels, dev.people()
    if people is not None:
        claimed, actual, _ = encode_people(*people, len(dev))
        if len(np.unique(claimed[genuine])) >= 2 * _N_FOLDS:
            groups = np.column_stack([claimed, actual])
            splits = ClaimsSplit(_N_FOLDS).split(dev.scores, groups=groups)
            return "people", [(train, test) for train, test in splits if len(test)]
    if min(np.count_nonzero(genuine), np.count_nonzero(~genuine)) < _N_FOLDS:
        raise InputError(
            f"cross-validation needs {_N_FOLDS} genuine and {_N_FOLDS} impostor claims"
        )
    folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=0)
    return "claims", list(folds.split(dev.scores, genuine))


def _cross_validate(
    system: System,
    dev: ScoreTable,
    splits: Splits,
    rule: float | str,
    options: dict[str, Any],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each claim's score and threshold, both learned without it."""
    scores, thresholds = np.empty((2, len(dev)))
    for train, test in splits:
        rows, genuine = dev.scores.iloc[train], dev.labels[train]
        fitted = system.fitted(rows, genuine)
        result = metrics.summary(genuine, fitted.score(rows), rule, **options)
        thresholds[test] = result["threshold"]
        scores[test] = fitted.score(dev.scores.iloc[test])
    return scores, thresholds
