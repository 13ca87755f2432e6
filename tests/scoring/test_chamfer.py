import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbiofuse import ChamferScorer, InputError, UnusableCaptureError
from skbiofuse.profile._generic import GENERIC, VARIATIONS, curve_through
from skbiofuse.scoring._distance_maps import Pairs, Reference

BENDS = np.random.default_rng(0).normal(size=(6, len(VARIATIONS)))
FACES = [curve_through(GENERIC + bend @ VARIATIONS, 170) for bend in BENDS]
NAMES = list("abcdef")


def convert_to_rows(*contours):
    return [np.c_[contour.real, contour.imag] for contour in contours]


@pytest.fixture(scope="module")
def scorer():
    return ChamferScorer().fit(convert_to_rows(*FACES), NAMES)


def test_residuals_agree_with_the_formula_on_exact_distances():
    points = np.tile(FACES[1][20:110], (10, 1))
    weights = np.full(points.shape, 1 / points.shape[1])
    pairs = Pairs(
        [Reference.from_contour(FACES[0])],
        np.zeros(10, int),
        points,
        weights,
        (0.1, 0.2, 0.1),
        0.05,
    )
    moves = np.random.default_rng(0).uniform(-1, 1, (10, 4)).astype(np.float32)
    dense, centre = curve_through(FACES[0], 5000), points[0].mean()
    for (x, y, size, angle), residual in zip(
        moves, pairs.compute_residuals(moves, np.arange(10)), strict=True
    ):
        factor = np.exp(0.2 * size + 0.1j * angle)
        moved = centre + factor * (points[0] - centre) + 0.1 * complex(x, y)
        distances = np.abs(moved[:, None] - dense).min(axis=1) / abs(factor)
        assert residual == pytest.approx(0.05 * np.log1p(distances / 0.05).mean(), rel=0.02)


@given(st.complex_numbers(max_magnitude=0.08), st.floats(0.92, 1.08), st.floats(-0.1, 0.1))
def test_a_move_within_the_limits_is_inverted(scorer, shift, scale, angle):
    (probe,) = convert_to_rows(FACES[2] * scale * np.exp(1j * angle) + shift)
    alignment = scorer.align(probe, "c")
    assert np.abs(alignment.points - FACES[2]).mean() < 0.05
    opinions = scorer.transform([probe])[0]
    assert opinions.argmax() == 2
    assert opinions[2] == alignment.opinion > -0.005


@pytest.mark.parametrize(
    ("limit", "moved"),
    [
        ({"max_shift": 0.02}, FACES[0] + 0.12),
        ({"max_scale": 1.02}, FACES[0] * 0.88),
        ({"max_rotation": 2}, FACES[0] * np.exp(0.15j)),
    ],
)
def test_a_move_beyond_a_limit_is_not_inverted(scorer, limit, moved):
    limited = ChamferScorer(**limit).fit(convert_to_rows(FACES[0]), ["a"])
    assert (
        limited.transform(convert_to_rows(moved))[0, 0]
        < 3 * scorer.transform(convert_to_rows(moved))[0, 0]
    )


def test_scaling_or_occlusion_does_not_raise_an_impostor_score(scorer):
    face = FACES[0]
    whole, shrunk, *parts = scorer.transform(
        convert_to_rows(
            face, 0.9 * face, face[np.abs(face) < 0.5], face[face.imag > -0.5], face[:1] + 9j
        )
    )
    assert shrunk[1:].mean() == pytest.approx(whole[1:].mean(), rel=0.1)
    assert all(part[1:].max() < -0.005 for part in parts)  # real people match above this


def test_a_part_hidden_on_either_side_costs_the_same_fixed_amount():
    profiles = convert_to_rows(FACES[0], FACES[0][FACES[0].imag > -1])
    opinions = ChamferScorer().fit(profiles, ["bare", "fringed"]).transform(profiles)
    assert opinions[0, 0] > opinions[0, 1] > -0.003
    assert opinions[0, 1] == pytest.approx(opinions[1, 0], rel=0.15)


@pytest.mark.parametrize("turn", range(3))
def test_the_reference_is_the_profile_in_the_two_best_matches(turn):
    between = (FACES[0] + FACES[1]) / 2
    contours = np.roll([FACES[0], between, FACES[1]], turn, axis=0)
    scorer = ChamferScorer(max_references=1).fit(convert_to_rows(*contours[:2]), ["a"] * 2)
    (reference,) = scorer.enroll(convert_to_rows(contours[2]), ["a"]).templates_[0].references
    np.testing.assert_array_equal(reference.contour, between)


def test_with_all_profiles_kept_the_nearest_counts(scorer):
    merged = ChamferScorer(max_references=None).fit(convert_to_rows(*FACES), list("aaaaab"))
    separate = scorer.transform(convert_to_rows(*FACES))
    expected = np.c_[separate[:, :5].max(axis=1), separate[:, 5]]
    np.testing.assert_array_equal(merged.transform(convert_to_rows(*FACES)), expected)


def test_opinions_do_not_depend_on_the_batch_or_on_who_else_is_enrolled(scorer):
    probes = convert_to_rows(*(face * 1.03 for face in FACES))
    expected = scorer.transform(probes)
    np.testing.assert_array_equal(scorer.score_claims(probes, NAMES), expected.diagonal())
    grown = ChamferScorer(n_jobs=2).fit(convert_to_rows(*FACES[3:]), NAMES[3:])
    grown = pickle.loads(
        pickle.dumps(grown.enroll(convert_to_rows(*FACES[:3]), NAMES[:3]).forget("a"))
    )
    np.testing.assert_array_equal(grown.transform(probes * 12)[-6:], expected[:, 1:])


def test_a_failed_capture_has_no_opinion_and_cannot_be_aligned(scorer):
    assert np.isnan(scorer.transform([None, *convert_to_rows(FACES[0])])).all(axis=1).tolist() == [
        True,
        False,
    ]
    with pytest.raises(UnusableCaptureError):
        scorer.align(np.empty((0, 2)), "a")
    with pytest.raises(InputError, match="'zed' is not enrolled"):
        scorer.align(convert_to_rows(FACES[0])[0], "zed")


@pytest.mark.parametrize("bad", [{"max_references": 0}, {"max_scale": 0.2}, {"max_shift": -1}])
def test_invalid_parameters_raise(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ChamferScorer(**bad).fit(convert_to_rows(FACES[0]), ["a"])
