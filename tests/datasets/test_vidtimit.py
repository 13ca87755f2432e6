import hashlib
import json
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest

from skbiofuse import InputError
from skbiofuse.datasets import fetch_vidtimit, load_people, load_vidtimit, vidtimit_impostors
from tests.media import SENTENCES, write_vidtimit


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_vidtimit(tmp_path_factory.mktemp("vidtimit"), n_people=2)


@pytest.fixture
def host(corpus, tmp_path, monkeypatch):
    """An imitation of the Zenodo record on loopback, with the paths that were asked for."""
    served = tmp_path / "served"

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), lambda *a: Handler(*a, directory=served)) as server:
        address, files = f"http://127.0.0.1:{server.server_port}", [{"key": "documentation.pdf"}]
        for person in ("p01", "p02"):
            archive = Path(shutil.make_archive(served / person, "zip", corpus, person))
            checksum = "md5:" + hashlib.md5(archive.read_bytes()).hexdigest()
            links = {"self": f"{address}/{archive.name}"}
            files.append({"key": archive.name, "checksum": checksum, "links": links})
        (served / "record").write_text(json.dumps({"files": files}))
        server.asked, server.url, server.directory = [], f"{address}/record", served
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_sentences_in_string_order_give_the_sessions(corpus):
    people = load_vidtimit(corpus)
    assert people.target.tolist() == ["p01"] * 10 + ["p02"] * 10
    assert people.data.session.tolist() == [1, 1, 1, 1, 1, 1, 2, 2, 3, 3] * 2
    assert [Path(face).name for face in people.data.face] == SENTENCES * 2
    assert [Path(audio).stem for audio in people.data.audio] == SENTENCES * 2
    pd.testing.assert_frame_equal(load_people(corpus).data, people.data)


def test_an_incomplete_copy_is_named(corpus, tmp_path):
    with pytest.raises(InputError, match="not VidTIMIT"):
        load_vidtimit(tmp_path)
    root = shutil.copytree(corpus, tmp_path / "copy")
    shutil.rmtree(root / "p02/video/sx19")
    with pytest.raises(InputError, match="sx19: the sentence's directory"):
        load_vidtimit(root)
    (root / "p02/audio/sx19.wav").unlink()
    with pytest.raises(InputError, match="9 sentences"):
        load_vidtimit(root)


def test_each_person_is_fetched_once(host, tmp_path):
    home = tmp_path / "home"
    assert set(fetch_vidtimit(home, ["p02"], host.url).target) == {"p02"}
    assert len(fetch_vidtimit(home, record_url=host.url).data) == 20
    assert set(fetch_vidtimit(home, ["p01"], host.url).target) == {"p01"}
    assert host.asked == ["/record", "/p02.zip", "/p01.zip"]
    with pytest.raises(InputError, match="'p03' is not in VidTIMIT"):
        fetch_vidtimit(home, ["p03"], host.url)


def test_a_damaged_download_is_refused_and_fetched_again(host, tmp_path):
    home, archive = tmp_path / "home", host.directory / "p02.zip"
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-1])
    with pytest.raises(ValueError, match=r"MD5 hash .*p02\.zip"):
        fetch_vidtimit(home, record_url=host.url)
    assert not (home / "p02").exists()
    archive.write_bytes(whole)
    assert len(fetch_vidtimit(home, record_url=host.url).data) == 20


def test_a_page_that_is_no_record_is_not_kept(host, tmp_path):
    (host.directory / "login").write_text("<html>")
    with pytest.raises(InputError, match="not a Zenodo record"):
        fetch_vidtimit(tmp_path / "home", record_url=host.url.replace("record", "login"))
    assert len(fetch_vidtimit(tmp_path / "home", record_url=host.url).data) == 20


def test_the_impostors_are_four_women_and_four_men():
    people = [f"f{n:02}" for n in range(19)] + [f"m{n:02}" for n in range(24)]
    assert [name[0] for name in vidtimit_impostors(people * 10)] == list("ffffmmmm")
