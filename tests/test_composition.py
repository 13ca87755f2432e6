"""The stages work inside scikit-learn's own machinery."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
import sklearn
import soundfile
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbiofuse import (
    CohortGMMScorer,
    EigenfaceTransformer,
    FaceCropper,
    FrameWise,
    MFCCTransformer,
    ScoreNormalizer,
    SigmoidOpinionMapper,
    WeightedSumFuser,
    datasets,
    evaluation,
    metrics,
    recipes,
)
from skbiofuse.io._media import _audio

SPEECH = make_pipeline(MFCCTransformer(), FrameWise(StandardScaler()), CohortGMMScorer())
FACE = make_pipeline(FaceCropper(), EigenfaceTransformer(), CohortGMMScorer())


@pytest.fixture(scope="module")
def people():
    made = datasets.make_people(n_people=6, random_state=0)
    first = (made.data["session"] == 1).to_numpy()
    return made.data[first], made.target[first], made.data[~first], made.target[~first]


@pytest.mark.parametrize(("expert", "column"), [(SPEECH, "audio"), (FACE, "face")])
def test_experts_cross_validate(people, expert, column):
    X, y, _, _ = people
    assert np.mean(cross_val_predict(expert, X[column], y, cv=3) == y) > 0.8


def test_experts_side_by_side_feed_a_searched_fuser(people):
    X, y, probes, truth = people
    both = ColumnTransformer([("face", FACE, ["face"]), ("speech", SPEECH, ["audio"])])
    opinions = both.set_output(transform="pandas").fit(X, y).transform(probes)
    classes = np.unique(y)
    assert list(opinions) == [f"{e}__{name}" for e in ("face", "speech") for name in classes]
    alone = clone(SPEECH).fit(X["audio"], y).transform(probes["audio"])
    np.testing.assert_array_equal(opinions.iloc[:, 6:], alone)

    rows, labels = evaluation.make_claims(np.hsplit(opinions.to_numpy(), 2), truth, classes)
    fusion = make_pipeline(SigmoidOpinionMapper(), WeightedSumFuser())
    grid = {"weightedsumfuser__weights": [(0.3, 0.7), (0.5, 0.5)]}
    one, two = (
        GridSearchCV(fusion, grid, scoring=metrics.neg_hter_scorer, cv=3, n_jobs=n).fit(
            rows, labels
        )
        for n in (1, 2)
    )
    assert one.best_score_ == two.best_score_ > -0.3


@pytest.mark.parametrize("recipe", [recipes.default(), recipes.sanderson2003("adaptive")])
def test_global_pandas_output_changes_no_score(people, recipe):
    X, y, probes, _ = people
    expected = clone(recipe).fit(X, y).compare(probes)
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_allclose(clone(recipe).fit(X, y).compare(probes), expected, atol=1e-6)


def test_enrolment_clips_of_one_length_do_not_fix_the_probes(people):
    X, y, _, _ = people
    assert len({len(clip) for clip in X["audio"]}) == 1
    longer = {"audio": np.tile(X["audio"].iloc[0], 2), "face": X["face"].iloc[0]}
    assert recipes.sanderson2003("adaptive").fit(X, y).verify([longer], y[0])[0]


def test_a_file_is_decoded_once_for_all_stages(people, tmp_path, monkeypatch):
    X, y, _, _ = people
    verifier = recipes.sanderson2003("adaptive").fit(X, y)
    soundfile.write(tmp_path / "clip.wav", X["audio"].iloc[0], 16000)
    opened, decode = [], _audio._decode_audio
    monkeypatch.setattr(_audio, "_decode_audio", lambda *a: opened.append(a) or decode(*a))
    attempt = [{"audio": tmp_path / "clip.wav", "face": X["face"].iloc[0]}]
    assert verifier.verify(attempt, y[0])[0]
    assert len(opened) == 1
    soundfile.write(tmp_path / "clip.wav", np.zeros(16000), 16000)
    assert not verifier.verify(attempt, y[0])[0]


def test_a_new_process_gives_identical_scores(people, tmp_path):
    X, y, probes, _ = people
    verifier, speech = recipes.sanderson2003().fit(X, y), clone(SPEECH).fit(X["audio"], y)
    joblib.dump((verifier, speech, probes), tmp_path / "in.joblib")
    script = (
        "import joblib; v, s, X = joblib.load('in.joblib');"
        "joblib.dump([v.compare(X), s.transform(X['audio'])], 'out.joblib')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [verifier.compare(probes), speech.transform(probes["audio"])]
    np.testing.assert_array_equal(joblib.load(tmp_path / "out.joblib"), expected)


def test_background_files_pass_through_the_pipelines_steps(tmp_path):
    people = datasets.load_people(datasets.write_people(datasets.make_people(5, 2), tmp_path))
    files, y = people.data["audio"], people.target
    expert = make_pipeline(MFCCTransformer(), FrameWise(StandardScaler()), ScoreNormalizer())
    actual = expert.fit(files[:4], y[:4], scorenormalizer__background=files[4:]).transform(files)
    features = expert[:-1].transform(files)
    scorer = ScoreNormalizer().fit(features[:4], y[:4], background=features[4:])
    np.testing.assert_array_equal(actual, scorer.transform(features))
    expert.fit(files[:4], y[:4], scorenormalizer__background=(files[4:].tolist(), y[4:]))
    assert len(expert[-1].cohort_scorer_.classes_) == 3
    with pytest.raises(ValueError, match="transform_input"):
        scorer.fit(features[:4], y[:4], background=files[4:])
