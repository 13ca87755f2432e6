import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbiofuse import CohortCosineScorer
from skbiofuse.scoring import _base


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def naive(probe, template, cohort, adaptation):
    scatter = sum((vectors.T @ vectors / len(vectors) for vectors in cohort), np.zeros((7, 7)))
    metric = np.linalg.inv(np.eye(7) + adaptation * scatter)
    lengths = (probe @ metric @ probe) * (template @ metric @ template)
    return probe @ metric @ template / np.sqrt(lengths)


@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=6),
    st.sampled_from([0, 0.5, 4]),
    st.sampled_from([2, 100]),
)
def test_it_equals_the_naive_formula(counts, adaptation, cohort_size):
    rng = np.random.default_rng(counts)
    sets = [unit(rng.normal(1, size=(count, 7))) for count in counts]
    people, probe = np.arange(len(counts)), unit(rng.normal(1, size=7))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_base, "_MAX_REFERENCE", cohort_size)
        scorer = CohortCosineScorer(adaptation).fit(np.vstack(sets), people.repeat(counts))

    def expected(vector, template, *left_out):
        cohort = [sets[j] for j in people[scorer.reference_] if j not in left_out]
        return pytest.approx(naive(vector, template, cohort, adaptation), abs=1e-9)

    opinions, cosines, own = scorer.leave_out_trials(people, people)
    for c, vectors in enumerate(sets):
        total = vectors.sum(axis=0)
        assert scorer.transform([probe])[0, c] == expected(probe, total, c)
        assert np.isnan(opinions[c, :, c]).all()
        if len(vectors) == 2:
            assert own[c] == pytest.approx(vectors[0] @ vectors[1])
        assert np.isnan(own[c]) == (len(vectors) == 1)
        for j in np.delete(people, c):
            assert np.isnan(opinions[j, counts[j] :, c]).all()
            for k, vector in enumerate(sets[j]):
                assert opinions[j, k, c] == expected(vector, total, c, j)
                assert cosines[j, k, c] == pytest.approx(vector @ unit(total))


def test_forget_undoes_enroll_and_leaves_no_vector_behind():
    vectors = unit(np.random.default_rng(0).normal(size=(12, 16)))
    scorer = CohortCosineScorer().fit(vectors[:10], np.arange(10) // 2)
    before = scorer.transform(vectors)
    assert not np.allclose(scorer.enroll(vectors[10:], [9, 9]).transform(vectors)[:, :5], before)
    kept = scorer.templates_[-1].kept[0].tobytes()
    np.testing.assert_array_equal(scorer.forget(9).transform(vectors), before)
    assert kept not in pickle.dumps(vars(scorer))
