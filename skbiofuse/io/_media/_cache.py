"""The cache through which stages share their work on the captures of one batch."""

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any

import numpy as np

from ...base import InputError

_MAX_CACHE_BYTES = 2**27


class _Cache:
    """Results by key. Above ``_MAX_CACHE_BYTES`` the least recently used are evicted."""

    def __init__(self) -> None:
        # Each entry references its capture, so that no other object can take over its address.
        self.entries: OrderedDict[Hashable, tuple[Any, Any, int]] = OrderedDict()
        self.byte_count = 0

    def get_or_compute(self, capture: Any, key: Hashable, function: Callable[[], Any]) -> Any:
        """Return the stored result or `InputError`, calling ``function`` if there is none."""
        key = (_identify_capture(capture), key)
        if key in self.entries:
            self.entries.move_to_end(key)
            return self.entries[key][1]
        try:
            result = function()
        except InputError as error:
            result = copy(error)  # without the traceback, which references the decoded arrays
        if (byte_count := _count_bytes((capture, result))) <= _MAX_CACHE_BYTES:
            self.entries[key] = (capture, result, byte_count)
            self.byte_count += byte_count
        while self.byte_count > _MAX_CACHE_BYTES:
            self.byte_count -= self.entries.popitem(last=False)[1][2]
        return result


_active_cache: ContextVar[_Cache | None] = ContextVar("active_cache", default=None)


@contextmanager
def decoding_once() -> Iterator[None]:
    """Let all stages within this context share their work on each capture.

    A recording is then decoded once, and `compute_once` stores its results. Captures must not be
    modified meanwhile. The cache holds at most 128 MiB.

    Yields
    ------
    None
        The cache belongs to the current thread, until the outermost such context ends.
    """
    token = _active_cache.set(_active_cache.get() or _Cache())
    try:
        yield
    finally:
        _active_cache.reset(token)


def compute_once[T](capture: Any, key: Hashable, function: Callable[[], T]) -> T:
    """Return ``function()``, which is called once per capture and key within `decoding_once`.

    Outside that context nothing is stored.

    Parameters
    ----------
    capture : object
        Paths and bytes are compared by value, arrays by the memory that they view, and other
        objects by identity.
    key : hashable
        The name of the computation, with every parameter that its result depends on.
    function : callable
        Takes no arguments. An `InputError` that it raises is stored and raised again.

    Returns
    -------
    object
        The result. Callers share it, and so must not modify it.

    Examples
    --------
    >>> with decoding_once():
    ...     [compute_once("a.wav", "length", lambda: length) for length in (1, 2)]
    [1, 1]
    """
    if (cache := _active_cache.get()) is None:
        return function()
    result = cache.get_or_compute(capture, key, function)
    if isinstance(result, InputError):
        raise copy(result)
    return result


def _identify_capture(capture: Any) -> Hashable:
    if isinstance(capture, str | os.PathLike):
        return ("path", os.fspath(capture))
    if isinstance(capture, bytes):
        return ("content", capture)
    if isinstance(capture, np.ndarray):  # indexing a matrix or FrameSets creates a new view
        return (capture.ctypes.data, capture.shape, capture.strides, capture.dtype)
    return id(capture)


def _count_bytes(value: Any) -> int:
    """Estimate the memory of arrays and bytes, also within tuples and lists."""
    if isinstance(value, tuple | list):
        return sum(map(_count_bytes, value))
    return len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0)
