"""One system of a study: a column of scores, or a fuser of several."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import InputError
from ..metrics import decision_scores


@dataclass(frozen=True, eq=False)
class System:
    """One score column, or a fuser of several.

    Parameters
    ----------
    columns : list of str
        The scores that it uses.
    fuser : estimator, optional
        None for a single column.
    quality : list of str, optional
        Further columns that the fuser is given.
    stand_ins : dict, optional
        For each column, the lowest and highest finite training score, which the fuser is given
        in place of infinite ones.
    is_distance : bool, default=False
        Whether a single column is lower for genuine claims, and is therefore negated.
    """

    columns: list[str]
    fuser: Any = None
    quality: list[str] = field(default_factory=list)
    stand_ins: dict[str, dict[float, float]] = field(default_factory=dict)
    is_distance: bool = False

    def fitted(self, scores: pd.DataFrame, genuine: np.ndarray) -> System:
        """Return a copy whose fuser has learned from these claims.

        Parameters
        ----------
        scores : DataFrame of shape (n_claims, n_columns)
            With at least ``columns`` and ``quality``.
        genuine : ndarray of bool, shape (n_claims,)
            True for a genuine claim.

        Returns
        -------
        System
            The fitted copy; the system itself if it has no fuser.
        """
        if self.fuser is None:
            return self
        from sklearn.base import clone  # slow to import, and single columns do not need it

        finite = {name: scores[name][np.isfinite(scores[name])] for name in self.columns}
        if empty := [name for name, s in finite.items() if s.empty]:
            raise InputError(f"{empty[0]} has no scores to learn from")
        finite_limits = {name: {-np.inf: s.min(), np.inf: s.max()} for name, s in finite.items()}
        system = replace(self, fuser=clone(self.fuser), stand_ins=finite_limits)
        rows, scored = system._select_rows(scores)
        system.fuser.fit(rows, genuine[scored])
        return system

    def score(self, scores: pd.DataFrame) -> np.ndarray:
        """Return each claim's score.

        Parameters
        ----------
        scores : DataFrame of shape (n_claims, n_columns)
            With at least ``columns`` and ``quality``.

        Returns
        -------
        ndarray of shape (n_claims,)
            Higher for more likely genuine; ``-inf``, which is rejected, where no column has one.
        """
        if self.fuser is None:
            column = np.fmax(scores[self.columns[0]].to_numpy(float), -np.inf)
            return np.where(column > -np.inf, -column, column) if self.is_distance else column
        rows, scored = self._select_rows(scores)
        fused = np.full(len(scores), -np.inf)
        if len(rows):
            fused[scored] = decision_scores(self.fuser, rows)
        return fused

    def weights(self) -> pd.DataFrame:
        """Return the weights that a fitted fuser has learned.

        They apply to the scores as the fuser combines them: after any mapper, and for
        ``LikelihoodRatioFuser`` after each has become a log-likelihood ratio.

        Returns
        -------
        DataFrame of shape (n_sums, n_columns + 1)
            A row for each weighted sum in the fuser, with a weight for each of ``columns`` and
            the ``offset``. It is empty for a fuser that has no weights.
        """
        fuser = self.fuser[-1] if hasattr(self.fuser, "steps") else self.fuser
        sums: dict[str, Any] = {}
        if hasattr(fuser, "weights_") and hasattr(fuser, "threshold_"):
            sums["sum"] = _orient_weights(fuser, fuser.weights_, -fuser.threshold_)
            if hasattr(fuser, "fallback_weights_"):
                fallback = fuser.fallback_weights_, -fuser.fallback_threshold_
                sums["in noise"] = _orient_weights(fuser, *fallback)
        elif hasattr(fuser, "lines_"):
            for name, line in zip(("upper", "lower"), fuser.lines_, strict=True):
                sums[f"{name} line"] = _orient_weights(fuser, line[:2] @ fuser.projection_, line[2])
        elif hasattr(fuser, "coef_"):
            rows = fuser.coef_
            if hasattr(fuser, "intercept_"):
                rows = np.column_stack([rows, fuser.intercept_])
            names = [f"impostor kind {n}" for n in range(1, len(rows) + 1)]
            sums = dict(zip(names if len(rows) > 1 else ["sum"], rows, strict=True))
        columns = [*self.columns, "offset"]
        if any(
            len(row) != len(columns) for row in sums.values()
        ):  # the fuser derives further features
            sums = {}
        return pd.DataFrame(list(sums.values()), list(sums), columns, dtype=float)

    def _select_rows(self, scores: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        scored = (scores[self.columns].to_numpy(float) > -np.inf).any(axis=1)
        return scores.loc[scored, self.columns + self.quality].replace(self.stand_ins), scored


def _orient_weights(fuser: Any, weights: np.ndarray, offset: float) -> list[float]:
    """Return the weights and offset on raw opinions; a fuser converts distances to 1 - o."""
    return [*weights * fuser.signs_, offset + weights[fuser.signs_ < 0].sum()]
