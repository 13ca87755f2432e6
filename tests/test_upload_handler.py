"""examples/upload_handler.py, served on loopback. The videos pair real photos with real speech."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import requests
from PIL import Image
from werkzeug.serving import make_server

from skbiofuse import io, load
from tests.media import write_video

EXAMPLE = Path(__file__).parents[1] / "examples" / "upload_handler.py"


@pytest.fixture
def send(tmp_path, monkeypatch):
    """Start the service, and return a function that sends it an authorised request."""
    monkeypatch.setenv("FLASK_MODEL", str(tmp_path / "door"))
    monkeypatch.setenv("FLASK_TOKEN", "1234")
    server = make_server("127.0.0.1", 0, runpy.run_path(str(EXAMPLE))["app"], threaded=True)
    Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

    def send_request(method, route, video=None, token="1234", **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(
                method,
                f"http://127.0.0.1:{server.port}/people/{route}",
                headers={"Authorization": f"Bearer {token}"},
                files=video and {"video": video},
                timeout=120,
                **options,
            )

    yield send_request
    server.shutdown()


def test_enrol_verify_and_forget(send, data_dir, weights_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("SKBIOFUSE_WEIGHTS", str(weights_dir))

    def encode_video(person, index):
        stem = data_dir / "wild" / person / str(index)
        frame = np.asarray(Image.open(f"{stem}.jpg").convert("L").resize((240, 240)))
        write_video(tmp_path / "clip.mp4", [frame] * 3, io.load_audio(f"{stem}.flac"))
        return (tmp_path / "clip.mp4").read_bytes()

    videos = {"ann": encode_video("wi001", 1), "bo": encode_video("wi002", 1)}
    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(lambda name: send("PUT", name, videos[name]), videos))
    assert [response.status_code for response in responses] == [204, 204]
    assert load(tmp_path / "door").classes_.tolist() == ["ann", "bo"]

    probe = encode_video("wi001", 2)
    assert send("POST", "ann/verify", probe).json() == {"accepted": True}
    assert send("POST", "bo/verify", probe).json() == {"accepted": False}
    path = str(tmp_path / "clip.mp4")  # holds the probe, and must not be opened
    assert send("POST", "ann/verify", (path, path.encode())).status_code == 422
    assert send("POST", "ann/verify", data={"video": path}).status_code == 400

    assert send("DELETE", "ann").status_code == 204
    assert send("POST", "ann/verify", probe).status_code == 422
    assert load(tmp_path / "door").classes_.tolist() == ["bo"]


def test_invalid_requests_are_refused(send, tmp_path):
    assert send("PUT", "ann", b"video", token="").status_code == 401
    assert send("PUT", "ann", bytes(20_000_001)).status_code == 413
    assert send("PUT", "ann").status_code == 400
    assert send("PUT", "ann", b"not a video").status_code == 422
    assert send("DELETE", "ann").status_code == 404
    assert send("POST", "ann/verify", b"video").status_code == 404
    assert not (tmp_path / "door").exists()
