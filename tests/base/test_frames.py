import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from skbiofuse import FrameSets, FrameWise, InputError
from skbiofuse.base import FrontEnd, UnusableCaptureError, import_extra

LENGTHS = st.lists(st.integers(0, 5), min_size=1, max_size=8)


def make_ragged_frames(lengths):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, 3)) for n in lengths]


@given(LENGTHS, st.data())
def test_indexing_is_that_of_a_list(lengths, data):
    arrays = make_ragged_frames(lengths)
    rows = data.draw(st.lists(st.integers(0, len(lengths) - 1), min_size=1, max_size=6))
    for frames, row in zip(FrameSets.from_list(arrays)[rows], rows, strict=True):
        np.testing.assert_array_equal(frames, arrays[row])


@given(LENGTHS)
def test_means_and_padding(lengths):
    arrays = make_ragged_frames(lengths)
    sets = FrameSets.from_list(arrays)
    expected = [frames.mean(axis=0) if len(frames) else [np.nan] * 3 for frames in arrays]
    np.testing.assert_allclose(sets.means(), expected)
    padded = np.asarray(sets)
    assert padded.shape == sets.shape
    np.testing.assert_array_equal(padded[~np.isnan(padded)], sets.frames.ravel())


def test_scikit_learn_can_split_frame_sets():
    sets = FrameSets.from_list(make_ragged_frames([1, 2, 3, 4]))
    train, _, lengths, _ = train_test_split(sets, [1, 2, 3, 4], random_state=0)
    assert train.lengths.tolist() == lengths


def test_frame_wise_equals_the_transformer_on_all_frames():
    arrays = make_ragged_frames([4, 0, 6])
    scaled = FrameWise(StandardScaler()).fit_transform(arrays)
    assert scaled.lengths.tolist() == [4, 0, 6]
    np.testing.assert_allclose(scaled.frames, StandardScaler().fit_transform(np.vstack(arrays)))


class FailingFrontEnd(FrontEnd):
    def _extractor(self):
        return self._extract

    def _extract(self, capture):
        if capture == "broken":
            raise InputError("broken: cut off")
        if capture == "quiet":
            raise UnusableCaptureError("silent")
        return np.ones((2, 1))


def test_front_ends_continue_past_unusable_captures_and_name_unreadable_ones():
    sets = FailingFrontEnd().transform(pd.Series(["fine", "quiet", None]))
    assert sets.lengths.tolist() == [2, 0, 0]
    assert sets.reasons.tolist() == ["", "quiet: silent", "missing"]
    with pytest.raises(InputError, match="row 20: broken: cut off"):
        FailingFrontEnd().transform(["fine"] * 20 + ["broken"])
    with pytest.raises(InputError, match="one capture per row"):
        FailingFrontEnd().transform("fine")


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match="Video needs the 'video' extra"):
        import_extra("no_such_module", "video", "Video")
