import pytest
from skimage import data

from skbiofuse import FaceCropper
from skbiofuse.io import load_images


@pytest.fixture(scope="session")
def portrait():
    """A head and shoulders, in grey."""
    return load_images(data.astronaut()[:256, 100:356])[0]


@pytest.fixture(scope="session")
def crop(portrait):
    return FaceCropper().transform([portrait])[0][0]


@pytest.fixture(scope="session")
def photo(data_dir):
    """An uncropped studio photo of 675 x 675, in grey."""
    return load_images(data_dir / "london/001/neutral_front.jpg")[0]
