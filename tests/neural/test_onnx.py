import os
import subprocess
import sys
from functools import partial
from urllib.parse import quote

import huggingface_hub
import numpy as np
import pytest

from skbiofuse import InputError, OnnxEmbedder
from skbiofuse.neural import AlignedFaceInput, LogMelInput, WaveformInput
from tests.conformance import assert_conforms
from tests.media import changing_sound
from tests.neural.networks import write_face_model, write_maximum_model
from tests.neural.serving import serve_files

FACE = np.random.default_rng(0).integers(256, size=(112, 112, 3), dtype=np.uint8)
SOUND = changing_sound(0.5)
UNALIGNED = AlignedFaceInput(align=None)


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.onnx"


def test_conforms(model):
    write_face_model(model)
    assert_conforms(OnnxEmbedder(model, UNALIGNED))


def test_a_face_model_gives_what_numpy_does(model):
    projection = write_face_model(model)
    pooled = (FACE / 127.5 - 1).reshape(14, 8, 14, 8, 3).mean(axis=(1, 3)).transpose(2, 0, 1)
    actual = np.asarray(OnnxEmbedder(model, UNALIGNED, n_jobs=2).fit_transform([FACE] * 20))
    np.testing.assert_allclose(actual, np.tile(pooled.ravel() @ projection, (20, 1)), atol=1e-4)


def test_a_speech_model_takes_any_length(model):
    write_maximum_model(model)
    clips = [SOUND, SOUND[:9000]]
    expected = [next(LogMelInput(window="hamming").arrays(clip)).max(axis=0) for clip in clips]
    np.testing.assert_array_equal(OnnxEmbedder(model, "wespeaker").fit_transform(clips), expected)


def test_one_of_several_outputs_must_be_named(model):
    write_maximum_model(model, ["batch", "time"], outputs=["vector", "minimum"])
    with pytest.raises(ValueError, match="output must be one of 'vector', 'minimum'"):
        OnnxEmbedder(model, "audio").fit([SOUND])
    minimum = OnnxEmbedder(model, WaveformInput(), output="minimum").transform([SOUND])[0]
    assert minimum.item() == pytest.approx(SOUND.min())


def test_a_model_that_is_incompatible_is_refused_at_fit(model):
    with pytest.raises(InputError, match=r"model\.onnx: there is no such file"):
        OnnxEmbedder(model, "sface").fit([FACE])
    model.write_text("<html>")
    with pytest.raises(InputError, match=r"model\.onnx: cannot load"):
        OnnxEmbedder(model, "sface").fit([FACE])
    write_maximum_model(model, inputs=["x", "lengths"])
    with pytest.raises(InputError, match=r"one input, not \['x', 'lengths'\]"):
        OnnxEmbedder(model, "wespeaker").fit([SOUND])
    write_face_model(model)
    with pytest.raises(InputError, match=r"3, 112, 112\).*\(1, 112, 112, 3\)"):
        OnnxEmbedder(model, AlignedFaceInput(layout="HWC")).fit([FACE])


def test_a_model_of_one_length_names_the_row_that_has_another(model):
    write_maximum_model(model, [1, 16000])
    with pytest.raises(InputError, match=r"row 1: .*model\.onnx failed on .*\(9000,\)"):
        OnnxEmbedder(model, "audio").transform([SOUND, SOUND[:9000]])


def test_tensors_beside_the_model_are_checked_too(model):
    save_options = {"save_as_external_data": True, "location": "model.onnx.data"}
    write_face_model(model, **save_options)
    embedder = OnnxEmbedder(model, UNALIGNED).fit([FACE])
    assert embedder.transform([FACE]).shape == (1, 64)
    model.with_name("model.onnx.data").unlink()
    write_face_model(model, seed=1, **save_options)
    with pytest.raises(InputError, match=r"model\.onnx\.data: these are not the weights"):
        embedder.transform([FACE])


@pytest.mark.parametrize(
    ("suffix", "revision"), [(None, "refs/pr/1"), (".data", "v2"), ("_data", "v2")]
)
def test_a_hub_model_is_fetched_once_with_its_tensors(tmp_path, monkeypatch, suffix, revision):
    model, owner = tmp_path / "net.onnx", f"owner{suffix}"
    write_face_model(model, save_as_external_data=bool(suffix), location=f"net.onnx{suffix}")
    prefix = f"/{owner}/faces/resolve/{quote(revision, safe='')}/onnx"
    files = {f"{prefix}/{f.name}": f.read_bytes() for f in tmp_path.iterdir()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # With telemetry on, the client would also send a request to the real hub.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    # The environment may set a timeout that is too long for the system's sockets.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)
    with serve_files(files) as server:
        local = {"endpoint": server.address, "cache_dir": tmp_path / "cache", "token": False}
        download = partial(huggingface_hub.hf_hub_download, **local)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        embedder = OnnxEmbedder(f"hf://{owner}/faces@{revision}/onnx/net.onnx", UNALIGNED).fit(
            [FACE]
        )
        expected = OnnxEmbedder(model, UNALIGNED).transform([FACE])
        np.testing.assert_array_equal(embedder.transform([FACE]), expected)
        assert sorted(server.paths) == sorted(files)
        assert len(embedder.weights_) == len(files)
        assert embedder.weights_[0].source == embedder.model
        with pytest.raises(InputError, match=r"absent\.onnx: cannot get it"):
            OnnxEmbedder("hf://owner/faces/absent.onnx", "sface").fit([FACE])
        with pytest.raises(InputError, match="expected hf://OWNER"):
            OnnxEmbedder("hf://owner/faces", "sface").fit([FACE])


def test_a_model_and_its_tensors_may_be_links_into_different_directories(model, tmp_path):
    """That is the layout of the shared blobs in Hugging Face's cache."""
    write_face_model(model, save_as_external_data=True, location="model.onnx.data")
    expected = OnnxEmbedder(model, UNALIGNED).transform([FACE])
    (snapshot := tmp_path / "snapshot").mkdir()
    for index, name in enumerate(["model.onnx", "model.onnx.data"]):
        (blobs := tmp_path / f"blobs{index}").mkdir()
        (snapshot / name).symlink_to((tmp_path / name).rename(blobs / "digest"))
    embedder = OnnxEmbedder(snapshot / "model.onnx", UNALIGNED)
    np.testing.assert_array_equal(embedder.transform([FACE]), expected)


def test_providers_are_passed_to_onnx_runtime(model):
    write_face_model(model)
    providers = ["AbsentExecutionProvider", ("CPUExecutionProvider", {})]
    with pytest.warns(UserWarning, match="AbsentExecutionProvider"):
        vectors = OnnxEmbedder(model, UNALIGNED, providers=providers).transform([FACE])
    np.testing.assert_array_equal(vectors, OnnxEmbedder(model, UNALIGNED).transform([FACE]))
    with pytest.raises(ValueError, match=r"none of \['AbsentExecutionProvider'\] is available"):
        OnnxEmbedder(model, UNALIGNED, providers=providers[:1]).fit([FACE])


TELEMETRY_PROBE = """
import os, sys

class Finder:
    def find_spec(self, name, *arguments):
        if name == "onnxruntime":
            sys.exit(os.environ.get("ORT_DISABLE_TELEMETRY", "unset"))

sys.meta_path.insert(0, Finder())
from skbiofuse.neural._runtime import open_session
open_session(b"")
"""


@pytest.mark.parametrize(("setting", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_in_a_new_process_unless_the_user_set_it(setting, expected):
    """The probe exits before the real library loads."""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {"ORT_DISABLE_TELEMETRY": setting} if setting else {}
    command = [sys.executable, "-c", TELEMETRY_PROBE]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stderr.strip() == expected


def test_a_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match="'neural' extra"):
        OnnxEmbedder(model, "sface").fit([FACE])
