import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbiofuse.base import (
    BatchExtractor,
    FrontEnd,
    InputError,
    UnusableCaptureError,
    map_stacked,
    result_or_error,
)


def load_number(number):
    if number % 3 == 0:
        raise UnusableCaptureError("three")
    return np.full((1, 1), number)


def reject_even(batch):
    assert batch
    return [item if item % 2 else UnusableCaptureError("even") for item in batch]


def double_items(batch):
    return [InputError("broken") if item == 101 else 2 * item for item in batch]


class NumberFrontEnd(FrontEnd):
    def _extractor(self):
        return BatchExtractor(load_number, reject_even, double_items)


@given(st.lists(st.none() | st.integers(0, 12), min_size=1, max_size=40))
def test_each_capture_keeps_its_own_result_or_its_first_failure(numbers):
    sets = NumberFrontEnd().transform(numbers)
    reasons = [
        "missing" if n is None else "three" if n % 3 == 0 else "" if n % 2 else "even"
        for n in numbers
    ]
    assert sets.reasons.tolist() == reasons
    expected = [2 * n for n, reason in zip(numbers, reasons, strict=True) if not reason]
    assert sets.frames.ravel().tolist() == expected


def test_an_error_from_a_later_step_names_its_row():
    with pytest.raises(InputError, match="row 20: broken"):
        NumberFrontEnd().transform([1] * 17 + [None, 3, 2, 101, 1])


def test_large_captures_are_not_all_loaded_at_once():
    def get_batch_sizes(batch):
        return [len(batch)] * len(batch)

    extractor = BatchExtractor(lambda size: np.zeros(size, np.uint8), get_batch_sizes)
    assert list(extractor.results([10, 10, 10**7, 10**7, 10, 10])) == [3, 3, 3, 1, 2, 2]


def test_a_returned_error_does_not_keep_the_capture_in_memory():
    def reject_capture(capture):
        raise UnusableCaptureError("silent")

    capture = np.zeros(5)
    reference, error = weakref.ref(capture), result_or_error(reject_capture, capture)
    del capture
    assert error.cause == "silent"
    assert reference() is None


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["float32", "float64"]))))
def test_stacking_makes_one_call_for_each_shape_and_type(layouts):
    arrays, calls = [np.full(size, index, dtype) for index, (size, dtype) in enumerate(layouts)], []

    def negate_stack(stack):
        calls.append(stack)
        return -stack

    for result, array in zip(map_stacked(negate_stack, arrays), arrays, strict=True):
        np.testing.assert_array_equal(result, -array, strict=True)
    assert len(calls) == len(set(layouts))
