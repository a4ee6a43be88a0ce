import io
import struct
import subprocess
import sys
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFilter

from gmie_core.vision import decoding
from gmie_core.vision.decoding import (
    ImageError,
    ImageTooLargeError,
    NotAnImageError,
    decode_image,
    decode_views,
)
from gmie_core.vision.runtimes.fidelity import probe_images
from gmie_core.vision.views import CROPS, Region

CLEAN = Image.fromarray(probe_images(96)[3, :64]).filter(ImageFilter.GaussianBlur(2))
RGB = np.asarray(CLEAN).astype(np.uint16)
GREY = np.asarray(CLEAN.convert("L")).astype(np.uint16)
OTHER = CLEAN.rotate(180)


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows):
    """Pillow writes neither 16-bit colour nor a size that it does not hold."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in [(b"IHDR", header), (b"IDAT", pixels), (b"IEND", b"")]
    )


def deep_png(samples):
    colour_type = {3: 2, 4: 6}[samples.shape[2]]
    return png(*samples.shape[1::-1], 16, colour_type, [row.astype(">u2").tobytes() for row in samples])


def deep_tiff(samples, deflate=False, planar=False, photometric=2, **options):
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        samples.transpose(2, 0, 1) if planar else samples,
        photometric=photometric,
        planarconfig="separate" if planar else None,
        byteorder=">" if samples.dtype.byteorder == ">" else "<",
        **{"compression": "deflate" if deflate else None} | options,
    )
    return file.getvalue()


def bits(samples, depth):
    return (samples * ((2**depth - 1) / 255)).round().astype(np.uint16)


def error(image, expected):
    return np.abs(np.asarray(image, float) - np.atleast_3d(np.asarray(expected, float))).mean()


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


ANIMATION = {"save_all": True, "append_images": [OTHER]}
LOSSLESS = {
    "png": (saved(CLEAN, "PNG"), RGB),
    "opaque png": (saved(CLEAN.convert("RGBA"), "PNG"), RGB),
    "animated png": (saved(CLEAN, "PNG", **ANIMATION), RGB),
    "bmp": (saved(CLEAN, "BMP"), RGB),
    "animated webp": (saved(CLEAN, "WEBP", lossless=True, **ANIMATION), RGB),
    "two-page tiff": (saved(CLEAN, "TIFF", compression="tiff_lzw", **ANIMATION), RGB),
    "big tiff": (saved(CLEAN, "TIFF", big_tiff=True), RGB),
    "cmyk tiff": (saved(CLEAN.convert("CMYK"), "TIFF"), RGB),
    "grey png": (saved(CLEAN.convert("L"), "PNG"), GREY),
    "16-bit grey png": (saved(bits(GREY, 16), "PNG"), GREY),
    "big-endian 16-bit tiff": (saved(bits(GREY, 16).astype(">u2"), "TIFF"), GREY),
    **{f"{n} bits in 16, grey tiff": (saved(bits(GREY, n), "TIFF"), GREY) for n in (8, 10, 12, 14, 16)},
    **{f"{n} bits in 16, colour png": (deep_png(bits(RGB, n)), RGB) for n in (8, 10, 12, 14, 16)},
    "12 bits in 16, opaque png": (deep_png(np.dstack([bits(RGB, 12), GREY * 0 + 0xFFFF])), RGB),
    "12 bits in 16, colour tiff": (deep_tiff(bits(RGB, 12), deflate=False), RGB),
    "12 bits in 16, compressed colour tiff": (deep_tiff(bits(RGB, 12), deflate=True), RGB),
    "16-bit planes": (deep_tiff(bits(RGB, 16), deflate=False, planar=True), RGB),
    "16-bit zero is white": (deep_tiff(bits(255 - GREY, 16), deflate=False, photometric=0), GREY),
    "big-endian float": (deep_tiff((GREY / 255).astype(">f4"), deflate=True, photometric=1), GREY),
    "dark 16-bit grey": (saved(GREY // 8 * 257, "PNG"), GREY // 8),
    "dark 16-bit colour": (deep_png(RGB // 8 * 257), RGB // 8),
    "32-bit tiff": (saved(GREY.astype(np.int32), "TIFF"), GREY),
    "float tiff to 1": (saved((GREY / 255).astype(np.float32), "TIFF"), GREY),
    "float tiff to 255": (saved(GREY.astype(np.float32), "TIFF"), GREY),
    "float colour tiff": (deep_tiff((RGB / 255).astype(np.float32), deflate=False), RGB),
    "compressed double colour tiff": (deep_tiff(RGB / 255, deflate=True), RGB),
    "opaque half-float tiff": (
        deep_tiff(np.dstack([RGB, GREY * 0 + 1]).astype(np.float16), deflate=False),
        RGB,
    ),
    "float tiles with a predictor": (
        deep_tiff((RGB / 255).astype(np.float32), compression="lzw", predictor=True, tile=(32, 32)),
        RGB,
    ),
    "12 bits in 16, lzw planes": (deep_tiff(bits(RGB, 12), planar=True, compression="lzw"), RGB),
    "16-bit tiff, turned": (deep_tiff(bits(RGB, 16)[::-1, ::-1], extratags=[(274, "H", 1, 3)]), RGB),
    "16-bit tiff with a spare channel": (
        deep_tiff(np.dstack([bits(RGB, 16), GREY * 0]), extrasamples=[0]),
        RGB,
    ),
    "broken colour profile": (saved(CLEAN, "PNG", icc_profile=b"nonsense" * 40), RGB),
    "broken exif": (saved(CLEAN, "PNG", exif=b"Exif\0\0nonsense"), RGB),
}
LOSSY = {
    "jpeg": saved(CLEAN, "JPEG", quality=95),
    "progressive jpeg": saved(CLEAN, "JPEG", quality=95, progressive=True),
    "cmyk jpeg": saved(CLEAN.convert("CMYK"), "JPEG", quality=95),
    "mpo": saved(CLEAN, "MPO", quality=95, **ANIMATION),
    "palette png": saved(CLEAN.quantize(), "PNG"),
    "animated gif": saved(CLEAN, "GIF", **ANIMATION),
    "webp": saved(CLEAN, "WEBP", quality=95),
    "avif": saved(CLEAN, "AVIF", quality=95),
    "heic": saved(CLEAN, "HEIF", quality=95),
    "lab tiff": saved(CLEAN.convert("LAB"), "TIFF"),
}
FILES = {name: data for name, (data, _) in LOSSLESS.items()} | LOSSY


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_encoding_gives_exactly_the_clean_image(name):
    data, expected = LOSSLESS[name]
    image = decode_image(data, 224)
    assert image.mode == "RGB"
    assert error(image, expected) == 0


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_encoding_gives_nearly_the_clean_image(name):
    assert error(decode_image(LOSSY[name], 224), CLEAN) < 5 < error(OTHER, CLEAN) / 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_every_exif_orientation_comes_out_upright(kind):
    turns = Image.Transpose
    stored = [turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM, turns.TRANSPOSE]
    stored += [turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    for orientation, turn in enumerate(stored, start=2):
        data = saved(CLEAN.transpose(turn), kind, exif=exif(orientation), quality=95)
        image = decode_image(data)
        assert error(image, CLEAN) < 5
        assert not image.info
        part = decode_image(data, 224, Region(0.125, 0.25, 0.5, 1))
        assert np.array_equal(part, image.crop((12, 16, 48, 64)))


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_region_is_cut_before_the_image_is_reduced(kind):
    frame, detail = Image.new("RGB", (3200, 2400)), Image.fromarray(probe_images(240)[3]).convert("L")
    frame.paste(detail, (800, 1200))
    data, region = saved(frame, kind, quality=100), Region(0.25, 0.5, 0.325, 0.6)
    assert error(decode_image(data, 224, region), detail) < 1

    views = [None, region, *CROPS, Region(0.9999, 0.9999, 1, 1)]
    together = decode_views(data, 224, views)
    assert together == [decode_image(data, 224, view) for view in views]
    assert all(224 <= min(image.size) < 1000 for image in together[:-1])
    assert together[-1].size == (1, 1)


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "TIFF"), ("RGBA", "GIF")]
)
def test_transparency_is_white_whatever_colour_hides_under_it(mode, kind):
    image = CLEAN.convert(mode)
    image.putalpha(Image.fromarray((np.indices(GREY.shape)[1] >= 48).astype(np.uint8) * 255))
    decoded = np.asarray(decode_image(saved(image, kind)))
    assert (decoded[:, :48] == 255).all()
    assert error(decoded[:, 48:], np.asarray(image.convert("RGB"))[:, 48:]) < 6


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF"), ("RGBA", "TIFF"), ("RGBA", "WEBP")]
)
@pytest.mark.parametrize("hidden", [0, 255])
def test_a_white_drawing_on_transparency_is_laid_over_black(mode, kind, hidden):
    ring = (abs(np.hypot(*np.indices((64, 64)) - 32) - 20) < 3).astype(np.uint8) * 255
    drawing = Image.fromarray(np.dstack([np.maximum(ring, hidden)] * 3 + [ring])).convert(mode)
    assert error(decode_image(saved(drawing, kind, lossless=True), 224), ring) == 0


def test_a_white_label_with_round_corners_stays_on_white():
    label = np.full((64, 64, 4), 255, np.uint8)
    label[30:34, 8:56, :3] = label[:2, :2, 3] = 0
    assert decode_image(saved(label, "PNG")).getpixel((0, 0)) == (255, 255, 255)


SCENE = (GREY - GREY.min()) / np.ptp(GREY)
NARROW_FRAMES = {
    "hundredths of a kelvin": (29_000 + 900 * SCENE).round().astype(np.uint16),
    "14 bits": (7_800 + 600 * SCENE).round().astype(np.uint16),
    "degrees": (20 + 15 * SCENE).astype(np.float32),
}


@pytest.mark.parametrize("name", NARROW_FRAMES)
@pytest.mark.parametrize("dead_pixels", [False, True])
def test_a_frame_with_a_narrow_range_fills_the_grey_scale(name, dead_pixels):
    frame = NARROW_FRAMES[name].copy()
    if dead_pixels:
        frame[5, 5:7] = 0, 0xFFFF
    for kind in ["TIFF"] + ["PNG"] * (frame.dtype == np.uint16):
        assert error(decode_image(saved(frame, kind), 224), 255 * SCENE) < 0.5


@pytest.mark.parametrize("name", ["jpeg", "progressive jpeg", "cmyk jpeg"])
def test_a_jpeg_may_lack_its_last_bytes_and_no_more(name):
    photo = CLEAN.resize((480, 320)).convert("CMYK" if "cmyk" in name else "RGB")
    data = saved(photo, "JPEG", quality=95, progressive="progressive" in name)
    for missing in (1, 2, 30):
        assert error(decode_image(data[:-missing], 224), decode_image(data, 224)) < 1
    for share in (0.02, 0.5) if "progressive" in name else (0.02, 0.5, 0.9):
        with pytest.raises(ImageError, match="truncated"):
            decode_image(data[: int(share * len(data))], 224)


@pytest.mark.parametrize("codec", ["deflate", "lzw", "packbits", "lzma", "zstd"])
def test_a_tiff_strip_is_not_unpacked_past_the_size_of_its_image(codec):
    file = io.BytesIO(
        deep_tiff(np.zeros((2000, 2000), np.uint16), photometric=1, compression=codec, rowsperstrip=2000)
    )
    with tifffile.TiffFile(file) as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(10)
    tracemalloc.start()
    with suppress(ImageError):
        decode_image(file.getvalue())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_a_float_image_with_holes_and_negative_values_keeps_its_picture():
    heights = GREY.astype(np.float32) - 1000
    heights[0, :2] = np.nan, np.inf
    decoded = np.asarray(decode_image(saved(heights, "TIFF")))[1:, :, 0]
    assert np.corrcoef(decoded.ravel(), GREY[1:].ravel())[0, 1] > 0.999


def test_a_display_p3_photo_gives_its_srgb_colours(real_data):
    profile = Image.open(real_data / "formats/pillow_heif/arrow.heic").info["icc_profile"]
    wide = ImageCms.profileToProfile(CLEAN, ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    assert error(decode_image(saved(wide, "PNG", icc_profile=profile)), CLEAN) < 1 < error(wide, CLEAN) / 3


def test_every_sample_file_decodes(real_data):
    paths = [path for path in (real_data / "formats").glob("*/*") if path.stem not in ("LICENSE", "README")]
    assert len(paths) > 200
    for path in paths:
        assert decode_image(path.read_bytes(), 224).mode == "RGB", path


def test_the_sample_orientations_agree(real_data):
    first, *others = (
        decode_image(path.read_bytes(), 224) for path in sorted(real_data.glob("formats/exif_ori*/*.jpg"))
    )
    assert len(others) == 7
    assert all(error(other, first) < 2 for other in others)


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_large_photo_is_reduced_whole_and_stays_above_the_size(kind):
    image = decode_image(saved(CLEAN.resize((3001, 1999)), kind), 224)
    assert 224 <= image.height <= 1000
    assert image.width / image.height == pytest.approx(1.5, abs=0.01)
    assert error(image.resize(CLEAN.size), CLEAN) < 2


@pytest.mark.parametrize(
    "data", [b"", b"hello", b"BMW parts list, 2026", b"%!PS-Adobe-3.0 EPSF-3.0", b"<svg/>"]
)
def test_other_files_are_not_images(data):
    with pytest.raises(NotAnImageError):
        decode_image(data)


@pytest.mark.parametrize(
    "name", sorted([*LOSSY.keys() - {"mpo", "animated gif"}, "png", "bmp", "float colour tiff"])
)
def test_half_a_file_is_called_truncated(name):
    with pytest.raises(ImageError, match="truncated") as caught:
        decode_image(FILES[name][: len(FILES[name]) // 2], 224)
    assert type(caught.value) is ImageError


@pytest.mark.parametrize(
    ("width", "height", "cause"), [(9000, 9000, "70 mega"), (90_000, 90_000, "mega"), (1, 20_000, "times as")]
)
def test_an_image_past_a_limit_is_refused_from_its_header(width, height, cause):
    with pytest.raises(ImageTooLargeError, match=cause):
        decode_image(png(width, height, 8, 2, []))


def test_heic_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(decoding, "_HEIF_INSTALLED", False)
    with pytest.raises(ImageError, match=r"\.\[heic\]"):
        decode_image(LOSSY["heic"])


def test_small_photos_do_not_wait_for_a_huge_one():
    done = threading.Event()
    with ThreadPoolExecutor(2) as pool, decoding._budget.reserve(decoding.MAX_PIXELS):
        large = saved(Image.new("L", (2000, 2000)), "PNG")
        pool.submit(decode_image, large).add_done_callback(lambda _: done.set())
        assert pool.submit(decode_image, LOSSY["jpeg"]).result(30).size == CLEAN.size
        assert not done.wait(0.3)
    assert done.is_set()


MANY_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from gmie_core.vision.decoding import decode_image
data = sys.stdin.buffer.read()
assert all(ThreadPoolExecutor(6).map(decode_image, [data] * 6, [224] * 6))
assert "torch" not in sys.modules
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_six_50_megapixel_images_at_once_need_the_memory_of_one():
    data = png(8660, 5774, 8, 2, [bytes(3 * 8660)] * 5774)
    child = subprocess.run([sys.executable, "-c", MANY_AT_ONCE], input=data, capture_output=True, check=True)
    assert int(child.stdout) * 1024 < 2 * 4 * 8660 * 5774


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(FILES)), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255))), st.data()
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_decodes_or_gets_an_image_error(name, changes, more):
    data = bytearray(FILES[name])
    for position, value in changes:
        data[position % len(data)] = value
    with suppress(ImageError):
        assert decode_image(bytes(data[: more.draw(st.integers(1, 2 * len(data)))]), 224).mode == "RGB"


@given(
    st.integers(1, 99),
    st.integers(1, 99),
    st.sampled_from(["1", "L", "P", "RGB"]),
    st.sampled_from(["PNG", "TIFF", "BMP"]),
)
def test_any_small_image_survives_the_round_trip(width, height, mode, kind):
    image = CLEAN.resize((width, height)).convert(mode)
    assert error(decode_image(saved(image, kind), 224), image.convert("RGB")) == 0
