"""Captures as a web service receives them: bytes, open files and base64."""

import base64
import traceback
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from skbiofuse import InputError, recipes
from skbiofuse.base import check_new_names, find_people, read_open_file
from skbiofuse.datasets import load_people, make_people, write_people
from skbiofuse.io import expand_video, load_audio, load_images
from skbiofuse.speech import MFCCTransformer, SpeechDegrader, add_noise

CONTENT = np.random.default_rng(0).bytes(1000)
BASE64 = base64.b64encode(CONTENT).decode()


def make_data_url(path):
    return (
        f"data:application/octet-stream;base64,{base64.b64encode(Path(path).read_bytes()).decode()}"
    )


def test_uploads_get_the_scores_of_their_files(tmp_path):
    people = load_people(write_people(make_people(4, 3, n_sessions=1), tmp_path))
    X, y = people.data[["audio", "face"]], people.target
    verifier = recipes.sanderson2003("fixed").fit(X, y)
    expected = verifier.compare(X)
    with ExitStack() as stack:
        uploads = X.assign(
            audio=[stack.enter_context(open(path, "rb")) for path in X["audio"]],
            face=[BytesIO(Path(path).read_bytes()) for path in X["face"]],
        )
        contents = X.map(lambda path: Path(path).read_bytes())
        for table in (uploads, uploads, contents, X.map(make_data_url)):
            np.testing.assert_allclose(verifier.compare(table), expected)
        np.testing.assert_allclose(clone(verifier).fit(uploads, y).compare(uploads), expected)


@pytest.mark.parametrize(
    "payload",
    [
        BASE64,
        BASE64.rstrip("="),
        BASE64.replace("+", "%2B"),
        base64.urlsafe_b64encode(CONTENT).decode(),
        base64.encodebytes(CONTENT).decode(),
    ],
    ids=["standard", "unpadded", "percent-encoded", "URL-safe", "wrapped"],
)
def test_every_base64_variant_is_decoded(payload):
    assert read_open_file(f"data:audio/webm;codecs=opus;base64,{payload}") == CONTENT


@pytest.mark.parametrize(
    "cell",
    [
        BASE64,
        Path(BASE64),
        base64.encodebytes(CONTENT).decode(),
        f"data:image/png;base64,{BASE64}",
        f"data:image/png;base64,*{BASE64}",
        f"data:image/png,{BASE64}",
        BASE64.encode(),
    ],
    ids=["bare", "Path", "wrapped", "unknown format", "invalid", "no marker", "bytes"],
)
@pytest.mark.parametrize(
    "function",
    [
        load_audio,
        load_images,
        lambda cell: expand_video({"video": cell}),
        lambda cell: MFCCTransformer().transform(cell),
        lambda cell: MFCCTransformer().transform([cell]),
        lambda cell: add_noise(np.ones(100), cell),
        lambda cell: SpeechDegrader(noises=cell).fit([None]),
        lambda cell: find_people(np.array(["ann"]), [cell]),
        lambda cell: check_new_names([f"{cell}\n"]),
    ],
)
def test_no_traceback_holds_a_capture(function, cell):
    with pytest.raises((InputError, ValueError, TypeError)) as caught:
        function(cell)
    text = "".join(traceback.format_exception(caught.value))
    assert not any(BASE64[start : start + 30] in text for start in range(0, 1200, 10))
    assert len(str(caught.value)) < 400
