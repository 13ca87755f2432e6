import numpy as np
import pandas as pd
import pytest

from skbiofuse import InputError, datasets, evaluation, recipes


def test_the_people_protocol_has_the_published_counts(data_dir):
    people = datasets.load_people(data_dir / "people" / "manifest.csv")
    split = evaluation.strangers_protocol(people.data, people.target)
    assert split.strangers.tolist() == [f"p{n}" for n in range(33, 41)]
    classes = np.unique(people.target[split.enrol])
    _, labels = evaluation.make_claims([np.zeros((160, 32))], people.target[split.probe], classes)
    assert (len(split.enrol), labels.sum(), (labels == 0).sum()) == (192, 128, 4992)


def test_each_person_has_their_own_first_session():
    X = pd.DataFrame({"session": ["02-01", "01-15", "day2", "day10", "x", "x", "x"]})
    split = evaluation.strangers_protocol(X, list("aabbccc"), strangers=0)
    assert split.enrol.tolist() == [1, 2, 4, 5]
    with pytest.raises(InputError, match="'d' is not among the people"):
        evaluation.strangers_protocol(X, list("aabbccc"), strangers=["d"])


def test_session_split_can_leave_strangers():
    X, y = pd.DataFrame({"session": [1, 2] * 3}), list("aabbcc")
    splits = [(a.tolist(), b.tolist()) for a, b in evaluation.SessionSplit(1).split(X, y)]
    assert splits == [([3, 5], [0, 2, 4]), ([0, 4], [1, 3, 5])]
    with pytest.raises(InputError, match="one session"):
        evaluation.SessionSplit().get_n_splits(X[X["session"] == 1])


def test_make_claims_checks_shapes():
    with pytest.raises(InputError, match=r"'face' have shape \(2, 3\)"):
        evaluation.make_claims({"face": np.zeros((2, 3))}, ["a", "b"], ["a", "b"])


def test_a_sweep_equals_verifying_noisy_copies():
    people = datasets.make_people(n_people=6, random_state=0)
    split = evaluation.strangers_protocol(people.data, people.target)
    verifier = recipes.sanderson2003("fixed")
    verifier.fit(people.data.iloc[split.enrol], people.target[split.enrol])
    X, y = people.data.iloc[split.probe], people.target[split.probe]
    noisy = evaluation.with_noise(X, "pink", -2)
    clean, mixed = X["audio"].iloc[0], noisy["audio"].iloc[0][0]
    assert 10 * np.log10(np.sum(clean**2) / np.sum((mixed - clean) ** 2)) == pytest.approx(-2, 1e-3)
    scores = evaluation.sweep_scores({"fixed": verifier}, X, ["pink"], [-2])
    np.testing.assert_allclose(scores["fixed", "pink", -2], verifier.compare(noisy), atol=1e-6)
    table = evaluation.noise_sweep(verifier, X, y, ["pink"], [-2], n_jobs=2)
    assert table["noise"].tolist() == ["clean", "pink"]
    expected = [2 * (1 - verifier.score(probes, y)) for probes in (X, noisy)]
    np.testing.assert_allclose(table["total_error"], expected)
    assert table.loc[0, ["n_genuine", "n_impostor", "n_stranger"]].tolist() == [15, 75, 15]


def test_samples_that_lack_a_capture_enrol():
    X = pd.DataFrame({"face": ["f", "f", None, ""], "profile": ["p"] * 4}, index=[7, 5, 3, 1])
    split = evaluation.strangers_protocol(X, ["a"] * 4, strangers=0)
    assert (split.enrol.tolist(), split.probe.tolist()) == ([0, 2, 3], [1])
