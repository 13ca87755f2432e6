"""Finding and downloading the weights. A server on loopback mocks the makers' hosts."""

import bz2
import hashlib
import pickle
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from skimage import data

from skbiofuse import CAMPlusPlusEmbedder, DlibFaceEmbedder, InputError
from skbiofuse.neural import _published, fetch_weights
from tests.cli.running import run
from tests.neural.serving import serve_files

NAMES = list(_published.FILES)


def compute_sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def mock_hosts(tmp_path, monkeypatch):
    """An empty cache, and a server of small files, each of which holds its own name."""
    files = {}

    def mock_file(name, file):
        content = name.encode()
        files[f"/{name}"] = served = bz2.compress(content) if file.bz2_sha256 else content
        return file._replace(
            sha256=compute_sha256(content),
            url=f"{server.address}/{name}",
            bz2_sha256=file.bz2_sha256 and compute_sha256(served),
        )

    with serve_files(files) as server:
        for name, file in _published.FILES.items():
            monkeypatch.setitem(_published.FILES, name, mock_file(name, file))
        monkeypatch.setattr(_published, "_get_cache_directory", lambda: tmp_path / "cache")
        monkeypatch.delenv("SKBIOFUSE_WEIGHTS")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(files=files, fetched=server.paths, cache=tmp_path / "cache")


def test_first_use_fills_the_cache_once_and_names_the_licence(mock_hosts, capsys):
    for _ in range(2):
        DlibFaceEmbedder().fit([None])
    assert mock_hosts.fetched == [f"/{name}" for name in NAMES[1:3]]
    assert {path.read_text() for path in mock_hosts.cache.iterdir()} == set(NAMES[1:3])
    printed = capsys.readouterr()
    assert not printed.out
    assert "non-commercial" in printed.err
    assert "100%" in printed.err


# Where the makers publish each file. The list is independent of the package's addresses.
_MINIVISION = (
    "/github.com/minivision-ai/Silent-Face-Anti-Spoofing/raw/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models"
)
MAKERS_PATHS = [
    "/modelscope.cn/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/resolve/v1.0.0/"
    "campplus_cn_en_common.pt",
    "/github.com/ShiqiYu/libfacedetection.train/raw/dca340aa082c71081a68d17db8e58b33a58a914b/"
    "onnx/yunet_n_dynamic.onnx",
    "/github.com/davisking/dlib-models/raw/4af9b776281dd7d6e2e30d4a2d40458b1e254e40/"
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
    f"{_MINIVISION}/2.7_80x80_MiniFASNetV2.pth",
    f"{_MINIVISION}/4_0_0_80x80_MiniFASNetV1SE.pth",
]


def test_the_readme_example_runs_from_an_empty_cache(weights_dir, tmp_path, monkeypatch):
    files = {}
    for path in MAKERS_PATHS:
        content = (weights_dir / Path(path).name.removesuffix(".bz2")).read_bytes()
        files[path] = bz2.compress(content) if path.endswith(".bz2") else content
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    last = next(index for index, block in enumerate(blocks) if "pretrained(" in block)
    monkeypatch.setattr(_published, "_get_cache_directory", lambda: tmp_path / "cache")
    monkeypatch.delenv("SKBIOFUSE_WEIGHTS")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    with serve_files(files) as server:
        for name, file in _published.FILES.items():
            url = file.url.replace("https:/", server.address)
            monkeypatch.setitem(_published.FILES, name, file._replace(url=url))
        exec("".join(blocks[: last + 1]), {})
        assert set(server.paths) >= set(MAKERS_PATHS[:3])
        fetch_weights()
        assert sorted(server.paths) == sorted(MAKERS_PATHS)


def test_the_directory_given_comes_first_then_the_variable(mock_hosts, tmp_path, monkeypatch):
    argument_file, variable_file = (
        fetch_weights(tmp_path / name, "audio")[0] for name in ("given", "named")
    )
    monkeypatch.setenv("SKBIOFUSE_WEIGHTS", str(variable_file.parent))
    assert CAMPlusPlusEmbedder(argument_file.parent).fit([None]).weights_[0].source == str(
        argument_file
    )
    assert CAMPlusPlusEmbedder().fit([None]).weights_[0].source == str(variable_file)
    assert not mock_hosts.cache.exists()


def test_a_chosen_directory_is_only_read(mock_hosts, tmp_path):
    directory = tmp_path / "models"
    fetch_weights(directory)
    changed = directory.stat().st_mtime_ns
    CAMPlusPlusEmbedder(directory).fit([None])
    DlibFaceEmbedder(directory).fit([None])
    assert directory.stat().st_mtime_ns == changed

    (directory / NAMES[0]).write_bytes(b"other weights")
    (directory / NAMES[2]).unlink()
    with pytest.raises(InputError, match=r"common\.pt: the file is damaged"):
        CAMPlusPlusEmbedder(directory).fit([None])
    with pytest.raises(InputError, match=r"v1\.dat: there is no such file.*skbiofuse fetch"):
        DlibFaceEmbedder(directory).fit([None])
    assert len(mock_hosts.fetched) == len(NAMES)


def test_a_damaged_cache_is_repaired(mock_hosts):
    (path,) = fetch_weights(modalities="audio")
    path.write_bytes(b"cut")
    CAMPlusPlusEmbedder().fit([None])
    assert path.read_text() == NAMES[0]


@pytest.mark.parametrize("fault", ["absent", "altered"])
def test_a_failed_download_leaves_nothing_and_says_which_files_to_put_where(mock_hosts, fault):
    mock_hosts.files.clear()
    if fault == "altered":
        mock_hosts.files[f"/{NAMES[0]}"] = b"a login page"
    with pytest.raises(InputError, match=f"cannot download {NAMES[0]}") as error_info:
        fetch_weights()
    manual_steps = str(error_info.value).partition(f"put these files in {mock_hosts.cache}")[2]
    assert [name for name in NAMES if f"{name}, " in manual_steps] == NAMES
    assert not list(mock_hosts.cache.iterdir())


def test_the_fetch_command(mock_hosts, tmp_path):
    output = run("fetch", tmp_path / "models", "--only", "audio")
    assert "Apache-2.0" in output
    assert [path.name for path in (tmp_path / "models").iterdir()] == NAMES[:1]
    mock_hosts.files.pop(f"/{NAMES[2]}")
    assert f"cannot download {NAMES[2]}" in run("fetch", code=2)


def test_fitting_reads_each_file_once_in_a_process(mock_hosts, monkeypatch):
    fetch_weights()
    DlibFaceEmbedder().fit([None])
    monkeypatch.delattr(hashlib, "file_digest")
    assert len(DlibFaceEmbedder().fit([None]).weights_) == 2


def test_a_stored_embedder_is_refused_if_it_was_fitted_with_other_weights(mock_hosts):
    embedder = CAMPlusPlusEmbedder().fit([None])
    embedder.weights_ = (embedder.weights_[0]._replace(sha256="0" * 64),)
    with pytest.raises(InputError, match="enrolled with other weights"):
        embedder.transform([None])


def test_a_stored_embedder_finds_its_weights_on_another_machine(weights_dir, tmp_path):
    expected = DlibFaceEmbedder(weights_dir).transform([data.astronaut()])
    shutil.copytree(weights_dir, tmp_path / "models")
    stored = pickle.dumps(DlibFaceEmbedder(tmp_path / "models").fit([None]))
    shutil.rmtree(tmp_path / "models")  # SKBIOFUSE_WEIGHTS still names weights_dir
    np.testing.assert_array_equal(pickle.loads(stored).transform([data.astronaut()]), expected)
