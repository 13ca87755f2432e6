import os
from types import SimpleNamespace
from urllib.parse import urlsplit

import pooch
import pytest
from hypothesis import HealthCheck, settings

from tests import weights

# With a folder named, no embedder downloads anything, here or in a child process.
os.environ["SKBIOFUSE_WEIGHTS"] = str(weights.DIRECTORY)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real recordings. CI must have it; elsewhere its tests skip without it."""
    folder = weights.DATA_DIRECTORY
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("SKBIOFUSE_REQUIRE_DATA") else pytest.skip
        stop(f"no real data at {folder}; set SKBIOFUSE_DATA")
    return folder


@pytest.fixture(scope="session")
def weights_dir():
    """The folder of the real networks' weights. CI must have them; elsewhere their tests skip."""
    if missing := weights.list_missing():
        stop = pytest.fail if os.environ.get("SKBIOFUSE_REQUIRE_DATA") else pytest.skip
        stop(f"{weights.DIRECTORY} lacks {missing}; run: python -m tests.weights")
    return weights.DIRECTORY


@pytest.fixture(scope="session", autouse=True)
def downloads_stay_on_loopback():
    """Fail a test that would download from anywhere but a server of its own."""
    download = pooch.HTTPDownloader.__call__

    def checked(self, url, *arguments, **options):
        if urlsplit(url).hostname != "127.0.0.1":
            pytest.fail(f"a test tried to download {url}")
        return download(self, url, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooch.HTTPDownloader, "__call__", checked)
        patch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))  # retries
        yield
