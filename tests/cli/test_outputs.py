"""A write that fails partway, here at a file size limit, leaves every earlier file unchanged."""

import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skbiofuse import datasets
from tests.cli.running import run
from tests.neural.networks import write_face_model

resource = pytest.importorskip("resource", reason="needs POSIX resource limits")

EVALUATE = "evaluate people --jobs 1"
COMMANDS = [
    "enroll door people/p01 --name p01",
    "enroll door people --replace",
    "forget door p01",
    "set-target-far door 5%",
    "relocate door net.onnx",
    "demo --jobs 1 --report page.html",
    f"{EVALUATE} --report page.html",
    f"{EVALUATE} --scores exported",
    "score --model door --enrolment people --probes people -o exported",
    "metrics dev.csv --report page.html",
    "fuse dev.csv -o fused.csv",
    "fuse dev.csv --save fuser",
    "fuse dev.csv --apply fuser -o fused.csv",
]


@pytest.fixture(scope="module")
def earlier_outputs(tmp_path_factory):
    with chdir(directory := tmp_path_factory.mktemp("outputs")):
        datasets.write_people(datasets.make_people(5, 4, modalities="face"), "people")
        write_face_model(Path("net.onnx"))
        run("enroll", "door", "people", "--face-embedder", f"arcface:{directory}/net.onnx")
        labels = np.arange(200) % 2
        face, voice = np.random.default_rng(0).normal(2 * labels, size=(2, 200))
        pd.DataFrame({"label": labels, "face": face, "voice": voice}).to_csv("dev.csv")
        run("fuse", "dev.csv", "--fuser", "sum", "-o", "fused.csv", "--save", "fuser")
        run(*EVALUATE.split(), "--scores", "exported", "--seed", 1, "--strangers", 2)
        Path("page.html").write_text("an earlier report")
    return directory


@pytest.fixture(autouse=True)
def working_directory(earlier_outputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(earlier_outputs, tmp_path / "copy"))


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_files():
    paths = filter(Path.is_file, Path().rglob("*"))
    return {path: path.read_bytes() for path in paths if path.suffix != ".lock"}


@pytest.mark.parametrize("command", COMMANDS)
def test_failed_write_changes_no_file(command, monkeypatch):
    people = datasets.make_people(5, 3, modalities="audio")
    monkeypatch.setattr(datasets, "make_people", lambda **_: people)  # a quicker demo
    expected = read_files()
    with limit_file_size(300):
        output = run(*command.split(), code=2)
    assert "File too large" in output
    assert read_files() == expected


def test_outputs_of_one_run_change_together():
    expected = read_files()
    with limit_file_size(20_000):  # the scores fit, and the report does not
        output = run(*EVALUATE.split(), "--scores", "exported", "--report", "page.html", code=2)
    assert "page.html: File too large" in output
    Path("exported/fused.bob").unlink()
    Path("exported/fused.bob").mkdir()  # the last of the files cannot be written
    del expected[Path("exported/fused.bob")]
    output = run(*EVALUATE.split(), "--scores", "exported", "--report", "page.html", code=2)
    assert "fused.bob" in output and "Wrote" not in output
    assert read_files() == expected
