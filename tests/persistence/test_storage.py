import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Bunch

from skbiofuse import FrameSets, InputError, load, metrics, recipes, save
from skbiofuse.datasets import make_people
from skbiofuse.verification import FORMAT_VERSION, lock
from tests.verification import simulated

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals")


class MyExpert(BaseEstimator):
    def __init__(self, function=None):
        self.function = function


def double(x):
    return 2 * x


@pytest.fixture
def path(tmp_path):
    return tmp_path / "door.skbf"


def round_trip(value, path, **options):
    save(value, path, **options)
    return load(path, **options)


def rewrite(path, member, content):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {member: json.dumps(content)}).items():
            archive.writestr(name, data)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "fuser",
    [
        make_pipeline(FunctionTransformer(np.tanh), StandardScaler(), LogisticRegression()),
        make_pipeline(make_column_transformer((StandardScaler(), ["face"])), GaussianNB()),
        CalibratedClassifierCV(SVC(), method="isotonic", cv=2),
        GridSearchCV(SVC(), {"gamma": [0.1, 1]}, scoring=metrics.neg_hter_scorer, cv=2),
        LinearDiscriminantAnalysis(),
        SGDClassifier(),
        KNeighborsClassifier(),
        MLPClassifier(3, max_iter=5),
        RandomForestClassifier(3),
        GradientBoostingClassifier(n_estimators=3),
        HistGradientBoostingClassifier(max_iter=3),
    ],
    ids=lambda fuser: type(fuser).__name__,
)
def test_stock_fusers_keep_their_scores(fuser, path):
    y = np.arange(80) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(y, size=(2, 80)).T, columns=["face", "speech"])
    loaded = round_trip(fuser.fit(X, y), path)
    method = "decision_function" if hasattr(fuser, "decision_function") else "predict_proba"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(fuser, method)(X))


@pytest.mark.parametrize(
    "verifier",
    [
        recipes.sanderson2003("adaptive"),
        recipes.sanderson2003("piecewise"),
        recipes.sanderson1999(),
        recipes.default("audio").set_params(n_copies=1, target_far="eer"),
    ],
    ids=["adaptive", "piecewise", "1999", "default"],
)
def test_recipes_keep_their_scores_to_the_last_bit(verifier, path):
    people = make_people(4, 3, modalities={column for _, _, column in verifier.experts})
    X, y = people.data, people.target
    assert repr(round_trip(verifier, path)) == repr(verifier)
    loaded = round_trip(verifier.fit(X, y), path)
    np.testing.assert_array_equal(loaded.compare(X[::3]), verifier.compare(X[::3]))


@pytest.mark.parametrize(
    "value",
    [
        None,
        {1: (2.5, -np.inf), ("a", None): {3}, "é": [b"\x00", slice(1, None), range(2), 2**70, 1j]},
        Bunch(folder=Path("a/b"), kind=np.float32, dtype=np.dtype("<U3")),
        [np.float32(0.1), np.str_("007"), np.str_(""), np.bool_(True)],
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.empty((0, 4), np.float16),
        np.array([["a", None], [1, (2, 3)]], dtype=object),
    ],
    ids=repr,
)
def test_values_keep_their_types(value, path):
    assert repr(round_trip(value, path)) == repr(value)


def test_tables_frames_and_sharing_survive(path):
    table = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "NA"], "c": [True, False]}, index=[7, 3])
    sets = FrameSets.from_list([np.ones((2, 3)), np.ones((0, 3))], ["", "silence"])
    loaded = round_trip([table, table.set_index(["b", "c"])["a"], sets, sets.frames], path)
    pd.testing.assert_frame_equal(loaded[0], table)
    pd.testing.assert_series_equal(loaded[1], table.set_index(["b", "c"])["a"])
    assert loaded[2].reasons.tolist() == ["", "silence"]
    assert loaded[2].frames is loaded[3] and loaded[3].flags.writeable


def test_own_classes_and_functions_need_trust(path):
    with pytest.raises(InputError, match=r"cannot save .*trusted=\[MyExpert\]"):
        save(MyExpert(double), path)
    assert round_trip(MyExpert(double), path, trusted=[MyExpert, double]).function(2) == 4
    with pytest.raises(InputError, match=r"cannot load .*trusted=\[double\]"):
        load(path, trusted=[MyExpert])


def test_what_cannot_be_saved_leaves_the_old_file(path):
    save("old", path)
    loop = []
    loop.append(loop)
    for value, cause in [(MyExpert(lambda x: x), "<lambda> has no name"), (loop, "itself")]:
        with pytest.raises(InputError, match=cause):
            save(value, path, trusted=[MyExpert])
    assert load(path) == "old"
    assert not list(path.parent.glob("*.partial"))


@pytest.mark.parametrize(
    "name",
    [
        "pathlib.Path",
        "this.s",  # prints when imported
        "skbiofuse.persistence._storage.Path",  # imported there, not defined there
        "skbiofuse.persistence._storage.save",
        "sklearn.datasets._base.load_iris",
    ],
)
def test_a_file_that_names_anything_else_is_refused(name, path):
    save(None, path)
    rewrite(path, "nodes.json", [["name", name], ["list", [0]]])
    with pytest.raises(InputError, match="not known to be safe"):
        load(path)
    assert "this" not in sys.modules


def test_loading_calls_no_function_even_a_trusted_one(path):
    save(None, path)
    name = f"{double.__module__}.double"
    nodes = [["name", name], ["tuple", 1], ["compiled", [0], [1], None], ["list", [2]]]
    rewrite(path, "nodes.json", nodes)
    with pytest.raises(InputError, match="damaged"):
        load(path, trusted=[double])


def test_damage_anywhere_is_reported_or_harmless(path):
    save({"templates": np.arange(20.0)}, path)
    whole = path.read_bytes()
    for content in (b"", whole[:-30], pickle.dumps("a pickle")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"door\.skbf: it is damaged, or was not written by"):
            load(path)
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            assert load(path)["templates"].tolist() == list(range(20))
        except InputError as error:
            assert "damaged" in str(error)


def test_a_newer_file_says_so(path):
    save(None, path)
    rewrite(path, "skbiofuse.json", {"format": FORMAT_VERSION + 1, "skbiofuse": "9.0"})
    with pytest.raises(InputError, match=r"newer skbiofuse 9\.0"):
        load(path)


@posix_only
def test_only_the_owner_can_read_it_and_links_are_followed(path):
    path.write_text("open to all")
    link = path.with_name("link")
    link.symlink_to(path)
    save("new", link)
    assert path.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink() and load(path) == "new"


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save("old", path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*door\.skbf"):
        save("new", path)
    assert load(path) == "old"
    assert not list(path.parent.glob(".*"))


@posix_only
def test_a_kill_in_mid_write_leaves_the_old_file_and_no_stale_lock(path):
    save("old", path)
    script = (
        "import os, sys, numpy, skbiofuse\n"
        "class Fatal:\n"
        "    def __getstate__(self): os.kill(os.getpid(), 9)\n"
        "skbiofuse.save([numpy.ones(10**5), Fatal()], sys.argv[1], trusted=[Fatal])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert load(path) == "old" and list(path.parent.glob(".*.partial"))
    assert round_trip("new", path) == "new"
    assert not list(path.parent.glob(".*"))


def test_changes_under_the_lock_lose_nothing(path):
    def add(number):
        with lock(path):
            save([*load(path), number], path)

    save([], path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert sorted(load(path)) == list(range(12))


def test_a_missing_folder_is_named_and_not_made(tmp_path):
    with pytest.raises(FileNotFoundError, match="typo"):
        save(None, tmp_path / "typo" / "door")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_refusals", [2, 99])
def test_a_file_that_a_reader_has_open_is_tried_again(tmp_path, monkeypatch, n_refusals):
    """Windows refuses to replace an open file; this simulates that."""
    path, replace, refusals = tmp_path / "door", Path.replace, iter(range(n_refusals))

    def refuse_at_first(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    save("old", path)
    monkeypatch.setattr(Path, "replace", refuse_at_first)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    if n_refusals == 2:
        save("new", path)
    else:
        with pytest.raises(PermissionError, match=r"Another program has the file open.*door"):
            save("new", path)
    assert load(path) == ("new" if n_refusals == 2 else "old")


def test_a_stale_copy_cannot_undo_another_change(path):
    save(simulated.verifier().fit(*simulated.people(range(5), 3)), path)
    stale = load(path)
    save(load(path).forget(0), path)
    with pytest.raises(InputError, match="has changed since this verifier was loaded"):
        save(stale.forget(1), path)
    assert load(path).classes_.tolist() == [1, 2, 3, 4]
    save(stale, path, overwrite=True)
    save(stale.forget(2), path)
    assert load(path).classes_.tolist() == [0, 3, 4]


def test_large_arrays_are_halved_only_without_loss(path):
    exact = np.random.default_rng(0).normal(size=50_000).astype(np.float32)
    for array, max_size in [
        (exact.astype(np.float16).astype(np.float32), 110_000),
        (exact, 210_000),
    ]:
        np.testing.assert_array_equal(round_trip(array, path), array, strict=True)
        assert path.stat().st_size < max_size
