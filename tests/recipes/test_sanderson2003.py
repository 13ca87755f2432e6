import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.sanderson2003 import fit_stages
from skbiofuse import datasets, evaluation, recipes
from skbiofuse.io import load_audio, load_images

FUSIONS = ("fixed", "adaptive", "piecewise")


def test_a_misspelt_fusion_is_an_error():
    with pytest.raises(ValueError, match="fusion must be one of"):
        recipes.sanderson2003("piece-wise")


@pytest.mark.parametrize("fusion", FUSIONS)
def test_the_benchmarks_shortcut_is_the_recipe(fusion):
    X, y = (people := datasets.make_people(6, 3)).data, people.target
    verifier, adaptive = (recipes.sanderson2003(name).fit(X, y) for name in (fusion, "adaptive"))
    stage, threshold = fit_stages(*adaptive.trials_)[fusion]
    rows, _ = adaptive.trials(X, y)
    assert list(rows) == ["face", "speech", "clarity"]
    assert_allclose(
        stage.decision_function(rows) - threshold,
        verifier.compare(X).ravel() - verifier.threshold_,
        atol=1e-9,
    )


def test_noise_resistant_stages_beat_fixed_weights_on_real_recordings(data_dir):
    people = datasets.load_people(data_dir / "people" / "manifest.csv")
    X, y = people.data, np.asarray(people.target)
    split = evaluation.strangers_protocol(X, y)
    verifiers = {
        fusion: recipes.sanderson2003(fusion).fit(X.iloc[split.enrol], y[split.enrol])
        for fusion in FUSIONS
    }
    probes, truth = X.iloc[split.probe], y[split.probe]
    # Some recordings are nearly all constant offset, so at -8 dB no speech is left to find. They
    # are failures to acquire whatever the fuser, and are left out of the comparison.
    audible = np.array(
        [np.var(sound) > 0.5 * np.mean(sound**2) for sound in map(load_audio, probes["audio"])]
    )
    assert audible.mean() > 0.85
    sweep = evaluation.noise_sweep(verifiers, probes[audible], truth[audible], snrs=[-8])
    errors = sweep.pivot(index="noise", columns="system", values="total_error")
    assert errors.loc["clean"].max() < 0.09
    assert errors.loc["white", ["adaptive", "piecewise"]].max() < 0.15
    assert errors.loc["white", "fixed"] > 0.3


@pytest.mark.parametrize(("n_frames", "n_gaussians"), [(1, 1), (25, 8)])
def test_the_face_expert_has_eight_gaussians_with_video(n_frames, n_gaussians):
    people, rng = datasets.make_people(3, 2, modalities="face"), np.random.default_rng(0)
    faces = [load_images(face)[0] for face in people.data["face"]]
    clips = [face + rng.normal(0, 0.01, (n_frames, *face.shape)) for face in faces]
    expert = recipes.sanderson2003().experts[0][1].fit(clips, people.target)
    assert expert[:-1].transform(clips).lengths.tolist() == [n_frames] * 6
    assert [len(mixture.weights) for mixture in expert[-1].mixtures_] == [n_gaussians] * 3


def test_the_quality_is_near_one_when_clean_and_near_zero_at_minus_8_db():
    X = datasets.make_people(3, 3, modalities="audio").data
    quality = recipes.sanderson2003("adaptive").quality[0][1].fit(X["audio"])
    noisy = evaluation.with_noise(X, "white", -8)
    medians = [np.median(quality.transform(table["audio"])) for table in (X, noisy)]
    assert_allclose(medians, [0.95, 0.05], atol=0.02)
