import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbiofuse.scoring import _chunked


@given(st.lists(st.sets(st.integers(0, 40), max_size=12), max_size=8))
def test_changes_match_a_list_and_do_not_modify_earlier_copies(batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_chunked, "_CHUNK_SIZE", 2)
        latest, history = {}, [([], [])]
        for step, keys in enumerate(batches):
            order = sorted(latest.keys() | keys)
            changes = [(order.index(key), (key, step), key in latest) for key in sorted(keys)]
            latest |= dict.fromkeys(keys, step)
            history.append(
                (_chunked.apply_changes(history[-1][0], changes), sorted(latest.items()))
            )
    for actual, expected in history:
        assert list(actual) == [actual[index] for index in range(-len(actual), 0)] == expected
        assert actual[1::2] == expected[1::2]
        with pytest.raises(IndexError):
            actual[len(expected)]
