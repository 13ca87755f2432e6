"""Rebuild skbiofuse/face/cameras.npy: ``python -m scripts.train_camera_shifts DATA``.

Each of many simulated cameras moves the mean HOG descriptor of the world's faces. The file holds
the principal axes of those shifts, each scaled by its root mean square, and no photo. Rebuild the
default world model afterwards. It takes about a minute.
"""

import argparse
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft, ndimage

from skbiofuse import FaceAligner, FaceHOGTransformer, face
from skbiofuse.datasets import load_people

N_CAMERAS, N_FACES, N_AXES = 600, 48, 24

type Defect = Callable[[np.ndarray], np.ndarray]  # acts on one aligned crop


def draw_angle(rng: Generator) -> float:
    """Draw a direction. A sensor's defects often follow its rows or its columns."""
    return rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.1)


def smooth_anisotropic(image: np.ndarray, along: float, across: float, angle: float) -> np.ndarray:
    """Smooth with a Gaussian that has these deviations along and across a direction."""
    rows, columns = image.shape
    padded = np.pad(image, [(0, rows), (0, columns)], "symmetric")
    frequency_y, frequency_x = fft.fftfreq(2 * rows)[:, None], fft.rfftfreq(2 * columns)
    rotated = (frequency_x + 1j * frequency_y) * np.exp(-1j * angle)
    response = np.exp(-2 * np.pi**2 * ((along * rotated.real) ** 2 + (across * rotated.imag) ** 2))
    return fft.irfft2(fft.rfft2(padded) * response)[:rows, :columns]


def draw_defocus(rng: Generator) -> Defect:
    """Draw a lens that is out of focus."""
    deviation = rng.uniform(1, 4.5)
    return lambda image: ndimage.gaussian_filter(image, deviation)


def draw_motion_blur(rng: Generator) -> Defect:
    """Draw a blur in one direction."""
    deviation, angle = rng.uniform(1.5, 5), draw_angle(rng)
    return lambda image: smooth_anisotropic(image, deviation, 0, angle)


def draw_overexposure(rng: Generator) -> Defect:
    """Draw a gain that clips the highlights."""
    gain = rng.uniform(1.2, 2.4)
    return lambda image: gain * image


def draw_pixelation(rng: Generator) -> Defect:
    """Draw a low resolution, which is enlarged without smoothing."""
    factor = rng.uniform(2, 5)

    def apply_defect(image: np.ndarray) -> np.ndarray:
        original = Image.fromarray(image)
        small = original.resize(
            [int(side / factor) for side in original.size], Image.Resampling.BOX
        )
        return np.asarray(small.resize(original.size, Image.Resampling.NEAREST))

    return apply_defect


def draw_sensor_noise(rng: Generator) -> Defect:
    """Draw a sensor noise of some coarseness and strength."""
    shape, level = (*rng.uniform(0, 1.2, 2), draw_angle(rng)), rng.uniform(0.1, 0.6)

    def apply_defect(image: np.ndarray) -> np.ndarray:
        noise = smooth_anisotropic(rng.normal(size=image.shape), *shape)
        return image + level * image.std() / noise.std() * noise

    return apply_defect


def draw_stripes(rng: Generator) -> Defect:
    """Draw a ripple in brightness, as from interference."""
    depth, period, angle = rng.uniform(0.02, 0.1), rng.uniform(3, 10), draw_angle(rng)

    def apply_defect(image: np.ndarray) -> np.ndarray:
        rows, columns = np.indices(image.shape)
        cycles = (columns * np.cos(angle) + rows * np.sin(angle)) / period + rng.uniform()
        return image * (1 + depth * np.sin(2 * np.pi * cycles))

    return apply_defect


def draw_compression(rng: Generator) -> Defect:
    """Draw a low JPEG quality. The blocks fall elsewhere on each face."""
    quality = int(rng.integers(4, 20))

    def apply_defect(image: np.ndarray) -> np.ndarray:
        (top, left), file = rng.integers(8, size=2), BytesIO()
        pixels = np.uint8(255 * np.pad(image, [(top, 0), (left, 0)], "edge"))
        Image.fromarray(pixels).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file))[top:, left:] / 255

    return apply_defect


DEFECTS = (
    draw_defocus,
    draw_motion_blur,
    draw_overexposure,
    draw_pixelation,
    draw_sensor_noise,
    draw_stripes,
    draw_compression,
)


def simulate_camera_shift(crops: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw a camera with one or two defects, and return the shift of the crops' mean descriptor."""
    copies = list(crops)
    for kind in np.sort(rng.choice(len(DEFECTS), rng.integers(1, 3), replace=False)):
        defect = DEFECTS[kind](rng)
        copies = [np.float32(defect(crop)).clip(0, 1) for crop in copies]
    before, after = (FaceHOGTransformer().transform(list(x)).frames for x in (crops, copies))
    return after.mean(axis=0) - before.mean(axis=0)


def main() -> None:
    """Simulate the cameras, and save the principal axes of their shifts."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the directory that holds world/manifest.csv")
    parser.add_argument("-o", "--output", default=Path(face.__file__).with_name("cameras.npy"))
    options = parser.parse_args()

    paths = load_people(options.data / "world" / "manifest.csv").data["face"]
    crops, rng = FaceAligner().transform(paths).frames, np.random.default_rng(0)
    shifts = [simulate_camera_shift(rng.choice(crops, N_FACES), rng) for _ in range(N_CAMERAS)]
    _, singular_values, axes = np.linalg.svd(shifts, full_matrices=False)
    scaled = axes[:N_AXES] * singular_values[:N_AXES, None] / np.sqrt(N_CAMERAS)
    np.save(options.output, scaled.astype(np.float16))


if __name__ == "__main__":
    main()
