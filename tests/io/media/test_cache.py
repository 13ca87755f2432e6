from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from skbiofuse.base import UnusableCaptureError
from skbiofuse.io import compute_once, decoding_once
from skbiofuse.io._media import _cache

MATRIX = np.zeros((2, 4))
PAIR = (MATRIX[0], 16000)


@pytest.mark.parametrize(
    ("first", "second", "expected_call_count"),
    [
        ("a.wav", Path("a.wav"), 1),
        ("a.wav", "b.wav", 2),
        ("a.wav", b"a.wav", 2),
        (b"RIFF", bytes(bytearray(b"RIFF")), 1),
        (MATRIX[0], MATRIX[0], 1),
        (MATRIX[0], MATRIX[1], 2),
        (MATRIX[0], MATRIX[0, :2], 2),
        (PAIR, PAIR, 1),
        (PAIR, (MATRIX[0], 8000), 2),
    ],
)
def test_a_result_is_shared_only_for_the_same_capture(first, second, expected_call_count):
    function = Mock(return_value=1)
    with decoding_once():
        compute_once(first, "key", function)
        compute_once(second, "key", function)
    assert function.call_count == expected_call_count


def test_results_last_until_the_outermost_context_ends():
    with decoding_once():
        with decoding_once():
            assert compute_once("a", "key", lambda: 1) == 1
        assert compute_once("a", "key", lambda: 2) == 1
        assert compute_once("a", "other key", lambda: 3) == 3
    assert compute_once("a", "key", lambda: 4) == 4


def test_temporary_arrays_do_not_inherit_results():
    with decoding_once():
        results = [compute_once(np.full(4, i), "key", lambda i=i: i) for i in range(5)]
    assert results == list(range(5))


def test_an_input_error_is_stored():
    function = Mock(side_effect=UnusableCaptureError("no face found"))
    with decoding_once():
        for _ in range(2):
            with pytest.raises(UnusableCaptureError, match="no face found"):
                compute_once("a", "key", function)
    assert function.call_count == 1


def test_the_least_recently_used_result_is_evicted(monkeypatch):
    monkeypatch.setattr(_cache, "_MAX_CACHE_BYTES", 20)
    computed_paths = []
    with decoding_once():
        for path in "abacab":
            compute_once(path, "key", lambda path=path: computed_paths.append(path) or bytes(10))
    assert computed_paths == list("abcb")
