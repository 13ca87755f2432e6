"""Dask through joblib's backend, on two local worker processes."""

import os
import signal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbiofuse import (
    FrameWise,
    MFCCTransformer,
    UBMGMMScorer,
    Verifier,
    datasets,
    evaluation,
    recipes,
)
from skbiofuse.base import InputError

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    datasets.write_people(datasets.make_people(n_people=6, random_state=0), folder)
    return datasets.load_people(folder)


def run(verifier, people):
    X, y = people.data, people.target
    early = (X["session"] == 1).to_numpy() & (y != y[-1])
    verifier = clone(verifier).fit(X[early], y[early]).enroll(X[~early], y[~early])
    sweep = evaluation.noise_sweep(verifier, X, y, snrs=[0], n_jobs=verifier.n_jobs)
    return verifier.compare(X), sweep


def n_tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_background_model_is_that_of_a_local_run(client, people):
    expert = make_pipeline(MFCCTransformer(n_jobs=2), UBMGMMScorer(8, n_jobs=2))
    clips, y = list(people.data["audio"]) * 4, np.tile(people.target, 4)
    expected = clone(expert).fit(clips, y).transform(clips)
    before = n_tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_allclose(expert.fit(clips, y).transform(clips), expected, atol=1e-4)
    assert n_tasks_done(client) > before


def test_results_are_those_of_a_local_run_though_a_worker_is_killed(client, people, tmp_path):
    driver, mark = os.getpid(), str(tmp_path / "killed")

    def die_once(clips):
        if os.getpid() != driver and not os.path.exists(mark):
            Path(mark).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return clips

    verifier = recipes.default(n_jobs=2)
    speech = verifier.get_params()["speech"]
    verifier.set_params(speech=make_pipeline(FunctionTransformer(die_once), speech))
    scores, sweep = run(verifier, people)
    with joblib.parallel_config(backend="dask"):
        remote_scores, remote_sweep = run(verifier, people)
    assert os.path.exists(mark)
    np.testing.assert_allclose(remote_scores, scores, atol=1e-2)
    pd.testing.assert_frame_equal(remote_sweep, sweep)


def test_no_frames_reach_the_driver_from_world_data_to_scores(client, people):
    driver = os.getpid()

    def on_workers_only(frames):
        if os.getpid() == driver:
            raise RuntimeError("frames reached the driver")
        return frames

    def scores(passing):
        steps = MFCCTransformer(), FrameWise(FunctionTransformer(passing)), UBMGMMScorer(8)
        verifier = Verifier([("speech", make_pipeline(*steps), "audio")], n_jobs=2)
        X, y = people.data[["audio"]], people.target
        verifier.fit_world(X, y).enroll(X, y)
        return verifier.compare(X), evaluation.score_trials(verifier, (X, y), X)["score"]

    expected = scores(None)
    with joblib.parallel_config(backend="dask"):
        for found, local in zip(scores(on_workers_only), expected, strict=True):
            np.testing.assert_allclose(found, local, atol=1e-2)


def test_an_error_on_the_training_worker_names_the_row(client, people, tmp_path):
    X = people.data[["audio"]].copy()
    X.iloc[20, 0] = str(tmp_path / "absent.wav")
    with joblib.parallel_config(backend="dask"), pytest.raises(InputError, match=r"row 20.*absent"):
        Verifier(n_jobs=2).fit_world(X, people.target)
