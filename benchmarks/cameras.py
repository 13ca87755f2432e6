"""Simulated cameras that photograph everyone in a corpus. Each takes an RGB Pillow image.

Sizes are in pixels of a photo that is first scaled down to a shorter side of at most 160.
"""

import zlib
from functools import partial
from io import BytesIO

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage


def simulate_camera(camera, path):
    """Return the uint8 pixels of a photo as one of `CAMERAS` would have taken it."""
    image = Image.open(path).convert("RGB")
    scale = min(160 / min(image.size), 1)
    image = image.resize([round(scale * side) for side in image.size], Image.Resampling.LANCZOS)
    return np.clip(np.asarray(CAMERAS[camera](image)).round(), 0, 255).astype(np.uint8)


def _compress_jpeg(quality, image):
    file = BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def _downscale_image(factor, resampling, image):
    small = image.resize([side // factor for side in image.size], Image.Resampling.BOX)
    return small.resize(image.size, resampling)


def _blur_image(radius, image):
    return image.filter(ImageFilter.GaussianBlur(radius))


def _draw_noise(image, deviation):
    rng = np.random.default_rng(zlib.crc32(image.tobytes()))
    return rng.normal(0, deviation, (*image.size[::-1], 1))


def _relight_image(left, right, image):
    return np.asarray(image) * np.linspace(left, right, image.width)[:, None]


def _add_scan_lines(image):
    return np.asarray(image) * (1 - 0.1 * (np.arange(image.height) % 4 < 2))[:, None, None]


def _interlace_image(image):
    pixels = np.array(image)
    pixels[::2] = np.roll(pixels[::2], 3, axis=1)
    return pixels


def _add_smudges(image):
    """Darken the same blotches in every photo."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.size[::-1]), 4)
    return np.asarray(image) * (1 - 0.12 * np.clip(field / field.std(), 0, 3))[..., None]


CAMERAS = {
    "JPEG 20": partial(_compress_jpeg, 20),
    "JPEG 10": partial(_compress_jpeg, 10),
    "JPEG 6": partial(_compress_jpeg, 6),
    "distant": partial(_downscale_image, 3, Image.Resampling.BICUBIC),
    "pixelated": partial(_downscale_image, 3, Image.Resampling.NEAREST),
    "soft": partial(_blur_image, 1.5),
    "out of focus": partial(_blur_image, 3),
    "shaken": lambda image: ndimage.uniform_filter1d(np.asarray(image, float), 9, axis=1),
    "grainy": lambda image: np.asarray(image) + _draw_noise(image, 15),
    "dark": lambda image: 0.15 * np.asarray(image) + _draw_noise(image, 3),
    "overexposed": partial(_relight_image, 1.8, 1.8),
    "side light": partial(_relight_image, 0.1, 1.3),
    "scan lines": _add_scan_lines,
    "denoised": lambda image: image.filter(ImageFilter.MedianFilter(5)),
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask(2, 400, 0)),
    "posterised": lambda image: ImageOps.posterize(image, 3),
    "interlaced": _interlace_image,
    "hazy": lambda image: 0.2 * np.asarray(image) + 170,
    "stretched": lambda image: image.resize((4 * image.width // 3, image.height)),
    "smudged": _add_smudges,
}
