"""Decode images and animations with Pillow."""

import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ...base import InputError, name_of
from ._files import open_file
from ._limits import MAX_PIXELS, check_frame_count, check_image_size
from ._pixels import get_pixels

# Raster formats only. Pillow would pass others, such as EPS, to an external interpreter.
_COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_FORMATS = (*_COMMON_FORMATS, "PCX", "QOI", "SGI", "SUN", "TGA")
# The further images in a phone's JPEG or in a TIFF are depth maps and thumbnails, not frames.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
# For each of Pillow's 16-bit raw modes, the one with the opposite byte order.
_SWAPPED_RAW_MODES = {
    f"{mode};16{order}": f"{mode};16{swapped}"
    for mode in ("RGB", "RGBA")
    for order, swapped in ("BL", "LB", "NB" if sys.byteorder == "little" else "NL")
}

_pixel_limit_lock = threading.Lock()


def read_image_file(
    cell: Any, frame_count: int, color: bool, min_side: int | None
) -> Iterator[np.ndarray]:
    """Yield at most ``frame_count`` frames, or raise ``UnidentifiedImageError``."""
    name = name_of(cell)
    try:
        with open_file(cell) as file:
            image = _open_image(file, name)
            if min_side and min(image.size) >= 2 * min_side:
                image.draft("RGB" if color else "L", (min_side, min_side))
            low_byte_tiles = _make_low_byte_tiles(image)
            for pixels in read_image_frames(image, frame_count, name):
                # Pillow keeps the high byte of 16-bit colour, where 10 to 14 bits leave little.
                if low_byte_tiles and pixels[..., :3].max() < 64:
                    low_byte_image = _open_image(file, name)
                    low_byte_image.tile = low_byte_tiles
                    (low_bytes,) = read_image_frames(low_byte_image, 1, name)
                    pixels = pixels.astype(np.uint16) << 8 | low_bytes
                yield pixels
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{name}more than {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError, InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow raises all of these
        raise InputError(f"{name}cannot read the image: {error}") from error


def read_image_frames(image: Image.Image, frame_count: int, name: str) -> Iterator[np.ndarray]:
    """Yield the upright pixels of a still image, or of ``frame_count`` frames of an animation."""
    if image.format == "EPS" and getattr(image, "tile", None):  # opened by the caller, not loaded
        raise InputError(f"{name}EPS is not a raster format; use JPEG or PNG")
    total_count = getattr(image, "n_frames", 1) if image.format in _ANIMATED_FORMATS else 1
    check_frame_count(total_count, name)
    for index in select_evenly(range(total_count), frame_count):
        if total_count > 1:
            image.seek(index)
        image.load()  # a TIFF applies its orientation as it loads
        is_rotated = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        yield get_pixels(ImageOps.exif_transpose(image) if is_rotated else image)


def select_evenly(items: Any, count: int) -> Sequence[Any]:
    """Select at most ``count`` items: the midpoints of equal intervals."""
    if len(items) <= count:
        return items
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _open_image(file: BinaryIO, name: str) -> Any:
    """Parse the header under our pixel limit. Pillow warns from 89 megapixels; phones take 108."""
    formats = (*_FORMATS, "HEIF") if "HEIF" in Image.OPEN else _FORMATS  # from pillow-heif
    with _pixel_limit_lock:
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            image = Image.open(file, formats=formats)
        except UnidentifiedImageError:
            file.seek(4)
            if file.read(7) in _HEIC_BRANDS:  # FFmpeg would return its tiles as frames
                raise InputError(
                    f"{name}a HEIC photo; convert it to JPEG, or install pillow-heif and call "
                    "its register_heif_opener()"
                ) from None
            raise
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit
    check_image_size(image.width * image.height, name)
    return image


def _make_low_byte_tiles(image: Any) -> list[Any]:
    """Return the decoder tiles for the low bytes of a 16-bit colour still, or none for others."""
    tiles = []
    for tile in image.tile:
        raw_mode, *arguments = tile.args if isinstance(tile.args, tuple) else [tile.args]
        if raw_mode not in _SWAPPED_RAW_MODES or getattr(image, "is_animated", False):
            return []
        swapped = _SWAPPED_RAW_MODES[raw_mode]
        tiles.append(tile._replace(args=(swapped, *arguments) if arguments else swapped))
    return tiles
