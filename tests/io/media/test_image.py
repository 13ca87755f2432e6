import struct
import sys
import zlib
from io import BytesIO

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import EpsImagePlugin, Image
from skimage import data

from skbiofuse import InputError, UnusableCaptureError
from skbiofuse.io import list_files, load_images

RGB = data.astronaut()[20:220:2, 140:300:2]
GREY = np.asarray(Image.fromarray(RGB).convert("L"))


def load_single_image(cell, **options):
    (image,) = load_images(cell, **options)
    assert image.dtype == np.float32
    return image


def make_shuffled_palette_image():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[GREY])
    image.putpalette(np.repeat(order, 3).tolist())
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("rgb.png", Image.fromarray(RGB)),
        ("16-bit.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("16-bit.pgm", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("16-bit.tif", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("palette.png", make_shuffled_palette_image()),
        ("alpha.png", Image.fromarray(RGB).convert("RGBA")),
        ("grey-alpha.png", Image.fromarray(GREY).convert("LA")),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK")),
        ("float.tif", Image.fromarray(GREY / np.float32(255))),
        ("float-255.tif", Image.fromarray(GREY.astype(np.float32))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_encoding_loads_as_the_8_bit_image(tmp_path, name, image):
    image.save(tmp_path / name)
    suffixless_path = (tmp_path / name).rename(tmp_path / "001")
    assert_allclose(load_single_image(suffixless_path), GREY / 255, atol=0.003)
    assert_allclose(load_single_image(image), load_single_image(suffixless_path), atol=1e-6)


@pytest.mark.parametrize(
    "array",
    [
        RGB,
        RGB / 255,
        RGB.astype(float),
        RGB.astype(np.uint16) * 257,
        np.dstack([RGB, GREY]),
        GREY[..., None],
        GREY.tolist(),
    ],
)
def test_every_array_type_loads_as_the_8_bit_image(array):
    assert_allclose(load_single_image(array), GREY / 255, atol=0.003)


def test_a_path_and_its_array_agree(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg")
    with Image.open(path) as image:
        pixels = np.asarray(image)
    assert_array_equal(load_single_image(path), load_single_image(pixels))
    assert_allclose(load_single_image(path, color=True), pixels / 255, atol=1e-6)
    assert load_single_image(GREY, color=True).shape == RGB.shape


def test_a_flat_array_is_a_square_image():
    assert_array_equal(load_single_image(GREY[:64, :64].ravel()), load_single_image(GREY[:64, :64]))


def test_values_past_the_usual_range_are_not_clipped():
    assert_allclose(load_single_image(np.array([[-1.0, -0.5], [0, 1]])), [[0, 0.25], [0.5, 1]])


@pytest.mark.parametrize(("orientation", "rotation_count"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(tmp_path, orientation, rotation_count):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(RGB, rotation_count)).save(
        path := tmp_path / "a.jpg", exif=exif, quality=98
    )
    assert np.abs(load_single_image(path) - GREY / 255).mean() < 0.01
    with Image.open(path) as image:
        assert_array_equal(load_single_image(image), load_single_image(path))


@pytest.mark.parametrize("color", [False, True])
def test_large_images_downscale_equally_from_files_and_arrays(tmp_path, color):
    large = Image.fromarray(RGB).resize((640, 800))
    large.save(tmp_path / "a.jpg", quality=98)
    cells = [tmp_path / "a.jpg", np.asarray(large), np.asarray(large) / 255]
    first, *others = (load_single_image(cell, color=color, min_side=150) for cell in cells)
    assert first.shape[:2] == (200, 160)
    assert all(np.abs(other - first).mean() < 0.01 for other in others)


def test_a_directory_yields_evenly_spaced_frames_and_skips_system_files(tmp_path):
    for index in range(9):
        Image.new("L", (8 + index, 8), index).save(tmp_path / f"{index:03}", "PNG")
    for system_file_name in (".DS_Store", "Thumbs.db", "._000"):
        (tmp_path / system_file_name).write_text("junk")
    assert len(list_files(tmp_path)) == 9
    for cell in (tmp_path, list_files(tmp_path)):
        assert [frame.shape[1] - 8 for frame in load_images(cell, max_frames=3)] == [1, 4, 7]


def test_stacks_are_frames():
    assert len(load_images(np.stack([GREY] * 3))) == len(load_images(np.stack([RGB] * 3))) == 3


def test_no_frames_is_unusable(tmp_path):
    for cell in (tmp_path, [], np.empty((0, 8, 8)), np.empty((0, 0))):
        with pytest.raises(UnusableCaptureError):
            load_images(cell)


def test_unreadable_files_are_named_with_the_cause(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:1500])
    (tmp_path / "text.png").write_text("hello")
    causes = {"cut.jpg": "truncated", "text.png": "not an image", "gone.png": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load_images(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match=r"huge\.png: more than 120 megapixels"):
        load_images(path)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (np.full((8, 8), np.nan), "NaN"),
        (3.0, "expected an image"),
        ({"a": 1}, "expected an image"),
        ([[1, 2], [3]], "same length"),
        (np.zeros((2, 8, 8, 8)), "grey, RGB or RGBA"),
    ],
)
def test_bad_arrays_are_refused(cell, cause):
    with pytest.raises(InputError, match=cause):
        load_images(cell)


def test_an_empty_name_is_not_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(GREY).save("last_attempt.png")
    with pytest.raises(InputError):
        load_images("")


def test_bytes_and_open_files_read_as_the_path(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg")
    with open(path, "rb") as file:
        for cell in (path.read_bytes(), BytesIO(path.read_bytes()), file, [file]) * 2:
            assert_array_equal(load_single_image(cell), load_single_image(path))
    with pytest.raises(InputError, match="not an image"):
        load_images(b"")


@pytest.mark.parametrize(
    ("image_format", "n_frames"), [("GIF", 3), ("PNG", 3), ("WEBP", 3), ("MPO", 1), ("TIFF", 1)]
)
def test_animations_give_frames_and_thumbnails_do_not(image_format, n_frames):
    first, *other_frames = (Image.fromarray(np.roll(GREY, 8 * index, axis=1)) for index in range(9))
    first.save(
        file := BytesIO(), image_format, save_all=True, append_images=other_frames, quality=98
    )
    for cell in (file, Image.open(file)):
        frames = load_images(cell, max_frames=3)
        shifts = [8, 32, 56] if n_frames == 3 else [0]
        expected = [np.roll(GREY, shift, axis=1) / 255 for shift in shifts]
        assert np.abs(np.subtract(frames, expected)).mean() < 0.01 and len(frames) == n_frames


@pytest.mark.parametrize("level", [0, 6, 128, 243])
def test_dark_and_empty_frames_are_skipped(level):
    clip = np.random.default_rng(0).integers(level, level + 12, (100, *GREY.shape), np.uint8)
    assert len(load_images(clip, max_frames=4)) == 4
    clip[70:76] = GREY
    assert_allclose(load_images(clip, max_frames=4), [GREY / 255] * 4, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_photo_over_pillows_own_limit_is_read_without_a_warning(monkeypatch):
    Image.fromarray(RGB).save(file := BytesIO(), "JPEG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", GREY.size - 1)
    assert load_single_image(file).shape == GREY.shape
    assert GREY.size - 1 == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("bit_depth", [10, 12, 14, 16])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
def test_deep_frames_load_as_the_8_bit_image(pixels, bit_depth):
    deep_pixels = pixels.astype(np.uint16) << (bit_depth - 8)
    cells = [deep_pixels, deep_pixels.astype(np.float32), encode_16_bit_png(deep_pixels)]
    for compression in (None, "zlib"):
        tifffile.imwrite(file := BytesIO(), deep_pixels, compression=compression)
        cells.append(file)
    for cell in cells:
        assert_allclose(load_single_image(cell), GREY / 255, atol=0.007)


def encode_16_bit_png(pixels):
    """Pillow cannot write 16-bit colour."""
    header = struct.pack(">IIBBxxx", pixels.shape[1], len(pixels), 16, 2 * (pixels.ndim == 3))
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def test_channel_first_images_are_transposed():
    planes = np.moveaxis(RGB, 2, 0)
    opaque_planes = np.concatenate([planes, np.full_like(planes[:1], 255)])
    for cell in (planes, planes / 255, planes[None], [planes], opaque_planes):
        assert_allclose(load_single_image(cell, color=True), RGB / 255, atol=1e-6)
    assert_allclose(load_images(np.stack([planes] * 5), color=True), [RGB / 255] * 5, atol=1e-6)


def test_three_grey_frames_are_not_colour_channels():
    moving_frames = np.stack([np.roll(GREY, 4 * i, axis=1) // (i + 1) for i in range(3)])
    static_frames = GREY + np.random.default_rng(0).normal(0, 2, (3, *GREY.shape))
    assert len(load_images(moving_frames)) == len(load_images(static_frames)) == 3


@pytest.mark.parametrize(
    "image_format", ["JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000"]
)
def test_a_file_in_a_byte_array_is_decoded(image_format):
    Image.fromarray(RGB).save(file := BytesIO(), image_format)
    array = np.frombuffer(file.getvalue(), np.uint8)
    for cell in (array, array[:, None], [array]):
        assert_array_equal(load_single_image(cell), load_single_image(file))


def test_eps_never_reaches_ghostscript(tmp_path, monkeypatch):
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *_: pytest.fail("it was started"))
    Image.fromarray(RGB).save(path := tmp_path / "photo.jpg", "EPS")
    with Image.open(path) as image:
        for cell in (path, path.read_bytes(), [path], image, [image]):
            with pytest.raises(InputError, match="raster format"):
                load_images(cell)


@pytest.mark.parametrize("brand", [b"heic", b"heix", b"mif1"])
def test_heic_is_named_with_its_remedy(brand, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="HEIC photo; convert it to JPEG"):
        load_images(b"\0\0\0\x18ftyp" + brand + b"\0\0\0\0mif1heic" + bytes(100))


@pytest.mark.parametrize("shift", [2, 4, 6])
def test_shifted_8_bit_values_load_exactly(shift):
    assert_array_equal(load_single_image(GREY.astype(np.uint16) << shift), load_single_image(GREY))
