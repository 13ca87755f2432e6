"""Run captures through estimators' steps, recording each failure and running shared steps once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..base import FrameSets, InputError, is_missing, name_of, sample_indices

MISSING = "missing"  # the reason for a cell without a capture
_MAX_FRAME_BYTES = 4_000_000  # of one enrolment capture: about three minutes of speech


@dataclass(frozen=True)
class Captures:
    """The output of one step: an item per row, or None and the reason why the capture failed."""

    items: list[Any]
    reasons: list[str]
    rows: np.ndarray  # indices in the user's X, for messages
    sources: list[str]  # the paths of the captures, likewise
    is_framed: bool = False  # whether the items are the frames of a FrameSets
    is_lenient: bool = False  # whether an unreadable file fails its row instead of raising
    results: list[tuple[Any, Any]] = field(default_factory=list)  # of the steps already run

    @classmethod
    def from_cells(cls, cells: list[Any], rows: np.ndarray, is_lenient: bool = False) -> Captures:
        """Start from a column of the user's table."""
        items = [None if is_missing(cell) else cell for cell in cells]
        reasons = [MISSING if item is None else "" for item in items]
        return cls(items, reasons, rows, list(map(name_of, items)), is_lenient=is_lenient)

    @classmethod
    def concatenate(cls, parts: Sequence[Captures]) -> Captures:
        """Join several, in order."""
        return cls(
            [item for part in parts for item in part.items],
            [reason for part in parts for reason in part.reasons],
            np.concatenate([part.rows for part in parts]),
            [source for part in parts for source in part.sources],
            any(part.is_framed for part in parts),
        )

    @property
    def is_usable(self) -> np.ndarray:
        """Mask of the rows that have an item."""
        return np.array([item is not None for item in self.items], dtype=bool)

    @property
    def nbytes(self) -> int:
        """The memory that the items take."""
        return sum(getattr(item, "nbytes", 0) for item in self.items)

    def take(self, indices: np.ndarray) -> Captures:
        """Return the rows at ``indices``."""
        items, reasons, sources = (
            [values[i] for i in indices] for values in (self.items, self.reasons, self.sources)
        )
        return Captures(
            items, reasons, self.rows[indices], sources, self.is_framed, self.is_lenient
        )

    def fail_rows(self, causes: dict[int, str]) -> Captures:
        """Return a copy in which the rows at the keys of ``causes`` have failed."""
        items, reasons = list(self.items), list(self.reasons)
        for index, cause in causes.items():
            source = self.sources[index]
            items[index], reasons[index] = None, source + cause.removeprefix(source)
        return replace(self, items=items, reasons=reasons, results=[])

    def subsample_frames(self, max_bytes: int = _MAX_FRAME_BYTES) -> Captures:
        """Return a copy in which each capture keeps evenly spaced frames within ``max_bytes``."""
        items = self.items
        if self.is_framed and self.nbytes > max_bytes:
            items = [
                None if x is None else x[sample_indices(len(x), max_bytes // x[0].nbytes + 1)]
                for x in items
            ]
        return replace(self, items=items, results=[])

    def call_method(self, method: Any, *args: Any) -> Any:
        """Call an estimator's method on the usable items, in the form that a Pipeline passes."""
        items: Any = [item for item in self.items if item is not None]
        if self.is_framed:
            items = FrameSets.from_list(items)
        elif not accepts_lists(method.__self__) and _are_vectors(items):
            items = np.stack(items).reshape(len(items), -1)
        try:
            with config_context(transform_output="default"):
                return method(items, *args)
        except InputError as error:
            if error.row is None:
                raise
            raise type(error)(error.cause, int(self.rows[self.is_usable][error.row])) from error

    def map_method(self, method: Any, *args: Any) -> Captures:
        """Return the result of `call_method` for each row."""
        indices = np.flatnonzero(self.is_usable).tolist()
        try:
            output: Any = self.call_method(method, *args) if indices else []
        except InputError as error:
            if not self.is_lenient or error.row is None:
                raise
            index = next(i for i in indices if self.rows[i] == error.row)
            return self.fail_rows({index: error.cause}).map_method(method, *args)
        is_framed = isinstance(output, FrameSets)
        causes = output.reasons if is_framed else [""] * len(indices)
        output = output.to_numpy() if hasattr(output, "to_numpy") else output
        items, failures = list(self.items), {}
        for index, item, cause in zip(indices, output, causes, strict=True):
            items[index] = item
            if cause or item is None:
                failures[index] = cause or "unusable"
        return replace(self, items=items, is_framed=is_framed).fail_rows(failures)

    def apply_steps(self, steps: Sequence[Any]) -> Captures:
        """Transform by each step in turn."""
        captures = self
        for step in steps:
            captures = captures.compute_once(step, partial(captures.map_method, step.transform))
        return captures

    def compute_once[T](self, step: Any, function: Callable[[], T]) -> T:
        """Return ``function()``, or the earlier result of an equal ``step`` on these captures."""
        for earlier_step, result in self.results:
            if earlier_step is step or _are_equal_steps(earlier_step, step):
                return result
        self.results.append((step, function()))
        return self.results[-1][1]


def flatten_steps(estimator: Any) -> list[Any]:
    """List an estimator's steps, with nested Pipelines flattened."""
    if isinstance(estimator, Pipeline):
        return [step for _, part in estimator.steps for step in flatten_steps(part)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def split_steps(steps: list[Any]) -> tuple[list[Any], list[Any]]:
    """Split steps before the first that learns. The output of the others serves every fold."""
    is_fixed = [isinstance(s, FrozenEstimator) or not get_tags(s).requires_fit for s in steps]
    count = [*is_fixed, False].index(False)
    return steps[:count], steps[count:]


def reseed_steps(steps: Sequence[Any], seed: int) -> list[Any]:
    """Return copies of the steps with every ``random_state`` set to ``seed``."""
    copies = [clone(step) for step in steps]
    for step in copies:
        step.set_params(**{key: seed for key in step.get_params() if key.endswith("random_state")})
    return copies


def _are_equal_steps(first: Any, second: Any) -> bool:
    is_same_class = type(first) is type(second) and isinstance(second, BaseEstimator)
    if not is_same_class or get_tags(second).requires_fit:
        return False
    values, others = vars(second), vars(first)
    plain_types = str | int | float | tuple
    return values.keys() == others.keys() and all(
        value is others[key]
        or (isinstance(value, plain_types) and repr(value) == repr(others[key]))
        for key, value in values.items()
    )


def accepts_lists(step: Any) -> bool:
    """Return whether a step is built on this package, where an array would fix capture length."""
    return any(base.__module__.startswith("skbiofuse.") for base in type(step).__mro__)


def _are_vectors(items: list[Any]) -> bool:
    if not all(isinstance(item, np.ndarray | Real) for item in items):
        return False
    shapes = set(map(np.shape, items))
    return len(shapes) == 1 and len(shapes.pop()) <= 1
