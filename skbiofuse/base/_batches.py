"""Process several captures with each NumPy call, with a separate failure for each.

One capture takes hundreds of short calls. Each has a fixed cost, and threads wait for the
interpreter lock after each of them. A batch shares those calls.

A capture's result must not depend on its batch, even in rounding. So a matrix product covers one
capture, or is stacked with a matrix for each.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._errors import InputError

type BatchStep = Callable[[list[Any]], Iterable[Any]]
type Results[T] = list[T | InputError]  # for each capture, its result or the cause of its failure

_BATCH_BYTES = 4_000_000  # of loaded captures


class BatchExtractor:
    """Load captures one at a time, and pass them through steps that each take a batch.

    Parameters
    ----------
    load : callable
        Decodes one capture, or raises `InputError`. A batch ends with the capture that brings it to
        4 MB, counted by the ``nbytes`` of its result.
    *steps : callable
        Each takes a list and returns a result per item. Where a result is an `InputError`, that
        capture has failed and skips the later steps.

    Examples
    --------
    >>> import numpy as np
    >>> def scale(batch):
    ...     return [x / x.max() if x.any() else InputError("all zeros") for x in batch]
    >>> list(BatchExtractor(np.array, scale).results([[1, 2], [0, 0]]))
    [array([0.5, 1. ]), InputError('all zeros', None)]
    """

    def __init__(self, load: Callable[[Any], Any], *steps: BatchStep) -> None:
        self.load = load
        self.steps = steps

    def results(self, captures: Iterable[Any]) -> Iterator[Any]:
        """Yield the last step's result for each capture, or the error that stopped it.

        Parameters
        ----------
        captures : iterable
            Files or arrays.

        Yields
        ------
        object or InputError
            In the order of the captures.
        """
        batch, byte_count = [], 0
        for capture in captures:
            batch.append(result_or_error(self.load, capture))
            byte_count += getattr(batch[-1], "nbytes", 0)
            if byte_count >= _BATCH_BYTES or not self.steps:
                yield from self._apply_steps(batch)
                batch, byte_count = [], 0
        yield from self._apply_steps(batch)

    def _apply_steps(self, batch: list[Any]) -> list[Any]:
        for step in self.steps:
            batch[:] = skip_errors(step, batch)
        return batch


def for_each(function: Callable[[Any], Any]) -> BatchStep:
    """Make a step of a `BatchExtractor` from a function that takes one item.

    Parameters
    ----------
    function : callable
        Returns one item's result, or raises `InputError`.

    Returns
    -------
    callable
        Takes a list of items, and returns the result or the error of each.
    """
    return partial(map, partial(result_or_error, function))


def result_or_error[T](function: Callable[..., T], *args: Any) -> T | InputError:
    """Call a function, and return its `InputError` instead of raising it.

    Parameters
    ----------
    function : callable
        Processes one capture.
    *args
        Its arguments.

    Returns
    -------
    object or InputError
        Its result, or the error that it raised.
    """
    try:
        return function(*args)
    except InputError as error:
        # The traceback would keep the capture's arrays in memory.
        return error.with_traceback(None)


def skip_errors(
    step: Callable[..., Iterable[Any]], batch: Sequence[Any], *others: Any
) -> list[Any]:
    """Apply a step to the items of a batch that are not errors.

    Parameters
    ----------
    step : callable
        Takes a list of those items, which is never empty, and returns a result for each.
    batch : sequence
        Items, or the `InputError` of an earlier step.
    *others : sequence
        Further arguments of ``step``, each with a value per item.

    Returns
    -------
    list
        The results, with the errors at their indices.
    """
    results = list(batch)
    if rows := [row for row, item in enumerate(batch) if not isinstance(item, InputError)]:
        arguments = ([values[row] for row in rows] for values in (batch, *others))
        for row, result in zip(rows, step(*arguments), strict=True):
            results[row] = result
    return results


def map_stacked(
    function: Callable[[np.ndarray], Iterable[Any]], arrays: Sequence[np.ndarray]
) -> list[Any]:
    """Apply a function to arrays of any shapes, with one call for all those of one shape.

    Parameters
    ----------
    function : callable
        Takes a stack of arrays, and returns a result for each.
    arrays : sequence of ndarray
        The items.

    Returns
    -------
    list
        The result for each array, in order.
    """
    rows_by_layout: dict[tuple[Any, ...], list[int]] = {}
    for row, array in enumerate(arrays):
        rows_by_layout.setdefault((array.shape, array.dtype), []).append(row)
    results: list[Any] = [None] * len(arrays)
    for rows in rows_by_layout.values():
        for row, result in zip(rows, function(np.array([arrays[r] for r in rows])), strict=True):
            results[row] = result
    return results
