import pytest

from skbiofuse import datasets
from skbiofuse.cli._embedders import build_embedder
from tests.cli.running import run
from tests.neural.networks import write_face_model

FUNCTION = "tests.neural.networks:thumbnail"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("people")
    datasets.write_people(datasets.make_people(4, 2, modalities=["face"]), directory)
    return directory


def test_each_kind_builds_its_embedder():
    assert build_embedder("dlib:C:/models").model_dir == "C:/models"
    waveform = build_embedder("waveform:hf://owner/name/net.onnx")
    assert (waveform.model, waveform.modality) == ("hf://owner/name/net.onnx", "audio")
    assert build_embedder("dlib").model_dir is None
    assert build_embedder("campplus:models").weights == "models"
    assert build_embedder("wespeaker:net.onnx").preprocessing == "wespeaker"


def test_weights_are_recorded_refused_and_relocated(directory, tmp_path):
    door, model = tmp_path / "door.skbf", tmp_path / "net.onnx"
    write_face_model(model)
    run("enroll", door, directory, "--face-embedder", f"arcface:{model}", "--target-far", "eer")
    assert run("info", door, "--json")["weights"][0]["source"] == str(model)
    people = datasets.load_people(directory)
    attempt = ("verify", door, people.target[0], "--face", people.data["face"][0], "--json")
    before = run(*attempt)

    model.rename(tmp_path / "kept.onnx")
    assert "skbiofuse relocate" in run(*attempt, code=2)["error"]
    write_face_model(model, seed=1)
    assert "these are not the weights" in run(*attempt, code=2)["error"]
    run("relocate", door, tmp_path / "kept.onnx")
    assert run(*attempt) == before


def test_a_function_is_saved_once_trusted(directory, tmp_path):
    enroll = ("enroll", tmp_path / "door.skbf", directory, "--face-embedder", f"python:{FUNCTION}")
    assert "trust" in run(*enroll, code=2)
    enrolled = run(*enroll, "--trust", FUNCTION, "--json")
    assert enrolled["experts"]["face"][0] == "CallableEmbedder"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("net.onnx", "expected dlib[:DIRECTORY]"),
        ("wespeaker:net.onnx", "expected dlib[:DIRECTORY]"),
        ("sface", "expected dlib[:DIRECTORY]"),
        ("sface:absent.onnx", "absent.onnx: there is no such file"),
        ("python:no_such_module:embed", "cannot import"),
        ("python:math:pi", "neither an embedder nor a function"),
    ],
)
def test_invalid_input_is_named(directory, tmp_path, value, message):
    assert message in run(
        "enroll", tmp_path / "door.skbf", directory, "--face-embedder", value, code=2
    )
