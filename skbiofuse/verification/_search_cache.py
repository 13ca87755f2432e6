"""The in-memory cache that the clones of an OpinionTransformer share during one search."""

import hashlib
import os
import pickle
import threading
import uuid
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..base import FrameSets
from ._captures import Captures, accepts_lists
from ._clients import Gallery
from ._extraction import Ensemble
from ._memory import describe_cell, describe_inputs
from ._table import Table

_MAX_RESULTS = 64  # a fit and two transforms a fold, for up to 20 folds
_MAX_FEATURE_BYTES = 2**30


class _Key(NamedTuple):
    digest: bytes
    references: list[Any]  # an identity in the digest is unique only while its object exists


class SearchCache:
    """The latest galleries and claim rows, and the output of each step on each capture.

    Its pickle is empty and differs each time, so that a Pipeline's ``memory``, which identifies
    files by name alone, never reuses a step that holds one.
    """

    def __init__(self, nonce: str = "") -> None:
        self._results: dict[bytes, tuple[Any, _Key]] = {}
        self._features: dict[bytes, tuple[Any, str, bool, _Key]] = {}
        self._feature_bytes = 0
        self._lock = threading.Lock()

    def get_result[T](self, inputs: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """Return ``compute()``, or the earlier result for equal ``inputs``."""
        if (key := _compute_input_key(inputs)) is None:
            return compute()
        entry = self._results.get(key.digest) or (compute(), key)
        with self._lock:
            self._results.pop(key.digest, None)
            self._results[key.digest] = entry
            if len(self._results) > _MAX_RESULTS:
                del self._results[next(iter(self._results))]
        return entry[0]

    def transform_captures(self, step: Any, step_key: _Key, X: Any) -> Any:
        """Return ``step.transform(X)``, computed only for the captures that are not cached."""
        cells = list(X)
        keys = [_compute_key((step_key.digest, describe_cell(c, _stat_file))) for c in cells]
        if None in keys:
            return step.transform(X)
        digests = [key.digest for key in keys if key]
        entries = {digest: self._features[digest] for digest in digests & self._features.keys()}
        if missing := {digest: row for row, digest in enumerate(digests) if digest not in entries}:
            rows = np.array(list(missing.values()))
            captures = Captures.from_cells([cells[row] for row in rows], rows)
            output = replace(captures, is_framed=isinstance(X, FrameSets)).apply_steps([step])
            for digest, item, reason in zip(missing, output.items, output.reasons, strict=True):
                entries[digest] = item, reason, output.is_framed, step_key
            with self._lock:
                if self._feature_bytes + output.nbytes <= _MAX_FEATURE_BYTES:
                    self._feature_bytes += output.nbytes
                    self._features |= entries
        items, reasons, is_framed, _ = zip(*(entries[digest] for digest in digests), strict=True)
        if not is_framed[0]:
            return items
        return FrameSets.from_list([np.empty((0, 0)) if x is None else x for x in items], reasons)

    def wrap_steps(self, ensemble: Ensemble, is_fitted: bool) -> Ensemble:
        """Return a copy whose fixed steps, and quality measures if fitted, use this cache."""

        def wrap_step(step: Any) -> Any:
            key = _compute_key(step) if accepts_lists(step) else None
            return step if key is None else _CachedStep(step, key, self)

        ensemble = _map_fixed_steps(ensemble, wrap_step)
        if not is_fitted:
            return ensemble
        qualities = [
            replace(quality, trained_steps=list(map(wrap_step, quality.trained_steps)))
            for quality in ensemble.qualities
        ]
        return replace(ensemble, qualities=qualities)

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchCache, (uuid.uuid4().hex,)


def unwrap_steps(ensemble: Ensemble) -> Ensemble:
    """Undo `SearchCache.wrap_steps` of an ensemble that was not fitted then."""
    return _map_fixed_steps(ensemble, lambda s: s.step if isinstance(s, _CachedStep) else s)


def _map_fixed_steps(ensemble: Ensemble, function: Callable[[Any], Any]) -> Ensemble:
    def map_part(part: Any) -> Any:
        return replace(part, fixed_steps=list(map(function, part.fixed_steps)))

    experts, qualities = map(map_part, ensemble.experts), map(map_part, ensemble.qualities)
    return replace(ensemble, experts=list(experts), qualities=list(qualities))


class _CachedStep:
    """A proxy of a step that transforms each capture independently."""

    def __init__(self, step: Any, key: _Key, cache: SearchCache) -> None:
        self.step, self.key, self.cache = step, key, cache

    def transform(self, X: Any) -> Any:
        """Return the step's output, through the cache."""
        return self.cache.transform_captures(self.step, self.key, X)

    def __getattr__(self, name: str) -> Any:
        if name == "step" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.step, name)


def _compute_input_key(inputs: tuple[Any, ...]) -> _Key | None:
    """Compute a key for which no capture is read: arrays count by identity, files by status."""
    arrays: list[np.ndarray] = []

    def identify_array(array: np.ndarray) -> tuple[str, int]:
        arrays.append(array)
        return "array", id(array)

    described = zip(inputs, describe_inputs(inputs, _stat_file, identify_array), strict=True)
    try:  # a table holds thousands of plain values, which need no `persistent_id` callback
        key = _compute_key([pickle.dumps(d) if isinstance(i, Table) else d for i, d in described])
    except TypeError, pickle.PicklingError:
        return None
    return key and _Key(key.digest, [*key.references, *arrays])


def _compute_key(value: Any) -> _Key | None:
    """Hash a value's pickle, with functions, classes and galleries by identity; None on failure."""
    hasher, references = hashlib.sha256(), []

    def get_identity(item: Any) -> int | None:
        if not isinstance(item, FunctionType | type | Gallery):
            return None
        references.append(item)
        return id(item)

    pickler = pickle.Pickler(SimpleNamespace(write=hasher.update))
    pickler.persistent_id = get_identity  # type: ignore[method-assign, assignment]
    try:
        pickler.dump(value)
    except TypeError, pickle.PicklingError:
        return None
    return _Key(hasher.digest(), references)


def _stat_file(path: Any, status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
