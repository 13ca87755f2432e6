import numpy as np
import pytest
from scipy.signal import lfilter

from skbiofuse import datasets, metrics, recipes


def test_verifies_synthetic_people_with_the_weight_on_the_profile():
    people = datasets.make_people(6, n_samples=4, modalities=["audio", "profile"])
    early = (people.data["session"] == people.data["session"].iloc[0]).to_numpy()
    verifier = recipes.sanderson1999(weight=1).fit(people.data[early], people.target[early])
    probes, names = people.data[~early], people.target[~early]
    rows, labels = verifier.trials(probes, names)
    assert list(rows) == ["profile", "speech"]
    scores = verifier.fusion_.decision_function(rows)
    assert (np.diff(scores[np.argsort(rows["profile"])]) >= 0).all()
    assert metrics.eer(labels, scores) < 0.1

    blank = {"audio": probes["audio"].iloc[0], "profile": np.ones((99, 99))}
    verdict = verifier.explain([blank], names[:1]).iloc[0]
    assert not verdict["accepted"]
    assert "no profile" in verdict["reason"]


def test_a_weight_outside_zero_to_one_is_refused():
    with pytest.raises(ValueError, match="weight"):
        recipes.sanderson1999(33)


def test_speech_is_not_pre_emphasised():
    sound = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=32000))
    features = recipes.sanderson1999().experts[1][1]["features"].set_params(vad=False)
    assert features.transform([sound])[0][:, 0].mean() == pytest.approx(0.8, abs=0.03)
