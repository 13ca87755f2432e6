import bz2
import hashlib
import os
import stat

import pytest

from skbiofuse import __version__
from skbiofuse.io import download_file
from tests.neural.serving import serve_files

CONTENT = b"some weights"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_files({"/plain": CONTENT, "/packed": bz2.compress(CONTENT)}) as state:
        yield state


def test_transient_faults_are_retried_under_the_packages_user_agent(server, tmp_path):
    server.faults += [429, "truncated", 503]
    path = download_file(f"{server.address}/plain", tmp_path / "new" / "file", CHECKSUM)
    assert path.read_bytes() == CONTENT
    assert server.user_agents == [f"skbiofuse/{__version__}"] * 4
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_download_leaves_the_earlier_file(server, tmp_path):
    (path := tmp_path / "file").write_bytes(b"earlier")
    with pytest.raises(OSError, match="404"):
        download_file(f"{server.address}/absent", path)
    with pytest.raises(ValueError, match="SHA256"):
        download_file(f"{server.address}/packed", path, CHECKSUM)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("name", ["plain", "packed"])
def test_permissions_follow_the_umask(server, tmp_path, name):
    previous_umask = os.umask(0o022)
    try:
        path = download_file(f"{server.address}/{name}", tmp_path / name, is_bz2=name == "packed")
    finally:
        os.umask(previous_umask)
    assert path.read_bytes() == CONTENT
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
