import pytest

from skbiofuse.io import load_audio


@pytest.fixture(scope="session")
def sentences(data_dir):
    """One real sentence from each of 20 voices."""
    return [load_audio(path) for path in sorted(data_dir.glob("people/*/07.flac"))[::2]]
