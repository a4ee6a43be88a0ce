"""Turn a file's bytes into an upright sRGB image, whatever its format. Imports no torch."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from PIL import ExifTags, Image

from gmie_core.vision.colour import flatten, load_samples, sample_range, to_srgb
from gmie_core.vision.deep_tiff import DeepTiff

MAX_PIXELS = 70_000_000
MAX_BASELINE_JPEG_PIXELS = 210_000_000  # decoded at an eighth of its size, so it costs little memory
MAX_DEEP_TIFF_BYTES = 600_000_000
MAX_ASPECT = 100

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1.{4}(.{4}){0,6}avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The cheap reductions alias, so they stop this far above the size asked for and leave the rest to a filter.
_JPEG_MARGIN = 1.25
_BOX_MARGIN = 3
_STRIP_PIXELS = 1_000_000

# Pillow refuses at twice this value, also for the frames and tiles that it allocates while opening.
Image.MAX_IMAGE_PIXELS = MAX_BASELINE_JPEG_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# glibc hands freed blocks over 32 MB back to the system, but keeps Pillow's usual 16 MB ones in each thread.
Image.core.set_block_size(64 * 2**20)

_HEIF_INSTALLED = find_spec("pillow_heif") is not None
if _HEIF_INSTALLED:
    import pillow_heif

    # An editor may change the photo and leave its old thumbnail in the file.
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class ImageError(ValueError):
    """An image cannot be used. The message is a clause that names the cause; callers add the file's name."""


class NotAnImageError(ImageError):
    """The file is empty, or in no supported format."""


class ImageTooLargeError(ImageError):
    """The image is past the limit on pixels or on aspect."""


class _PixelBudget:
    """Makes large decodes wait, in order, so that together they hold no more than one largest image."""

    def __init__(self) -> None:
        self._free = MAX_PIXELS
        self._line = threading.Lock()
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, pixels: int) -> Iterator[None]:
        if pixels <= _STRIP_PIXELS:
            yield
            return
        pixels = min(pixels, MAX_PIXELS)
        with self._line, self._changed:
            self._changed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._changed:
                self._free += pixels
                self._changed.notify()


_budget = _PixelBudget()


def decode_image(data: bytes, size: int | None = None) -> Image.Image:
    """Decode the first frame to upright 8-bit sRGB, with transparency over white and no metadata.

    With `size`, the caller needs no more than `size` x `size` pixels: a large image then comes back
    smaller, with its aspect kept and both sides at least `size`.
    """
    kind = _identify(data)
    try:
        return _decode(data, kind, size)
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageTooLargeError(
            f"it has more than {MAX_BASELINE_JPEG_PIXELS // 10**6} megapixels; scale it down"
        ) from None
    except Exception as error:  # the codecs report bad data with a dozen exception types
        if "truncated" in str(error).lower():
            raise ImageError("it is truncated; copy or save it again") from error
        raise ImageError(
            f"it is truncated, damaged or a kind of {kind} that is not supported; save it again"
        ) from error


def _identify(data: bytes) -> str:
    if not data:
        raise NotAnImageError("it is empty")
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            if kind == "HEIF" and not _HEIF_INSTALLED:
                raise ImageError("it is HEIC, which needs the server to have `pip install 'gmie[heic]'`")
            return kind
    raise NotAnImageError("it is not a JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF image")


def _decode(data: bytes, kind: str, size: int | None) -> Image.Image:
    if kind == "TIFF" and (tiff := DeepTiff(data)).is_beyond_pillow:
        return _decode_deep_tiff(tiff, size)
    image = Image.open(io.BytesIO(data), formats=[kind])
    baseline_jpeg = kind == "JPEG" and not image.info.get("progressive")
    _check_limits(*image.size, MAX_BASELINE_JPEG_PIXELS if baseline_jpeg else MAX_PIXELS)
    stored_pixels = image.width * image.height
    if size and kind == "JPEG":
        image.draft(None, (round(size * _JPEG_MARGIN),) * 2)
        image.decodermaxblock = len(data)
    # A progressive JPEG keeps all its coefficients in memory, however small it is decoded.
    with _budget.reserve(image.width * image.height if baseline_jpeg else stored_pixels):
        load_samples(image, data)
        result = _finish(image, size)
        del image  # frees the full-size pixels before the next large image starts
    return result


def _decode_deep_tiff(tiff: DeepTiff, size: int | None) -> Image.Image:
    _check_limits(*tiff.size, min(MAX_PIXELS, MAX_DEEP_TIFF_BYTES // tiff.bytes_per_pixel))
    with _budget.reserve(tiff.size[0] * tiff.size[1] * tiff.bytes_per_pixel // 4):
        return _finish(tiff.load(), size)


def _finish(image: Image.Image, size: int | None) -> Image.Image:
    factor = max(1, min(image.size) // (size * _BOX_MARGIN)) if size else 1
    result = to_srgb(_flatten_reduced(image, factor), image.info.get("icc_profile"))
    result.info = {}
    turn = _orientation(image)
    return result if turn is None else result.transpose(turn)


def _check_limits(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageTooLargeError(
            f"it is {width} x {height}, more than {max_pixels // 10**6} megapixels; scale it down"
        )
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise ImageTooLargeError(
            f"it is {width} x {height}, more than {MAX_ASPECT} times as long as it is wide; crop it"
        )


def _flatten_reduced(image: Image.Image, factor: int) -> Image.Image:
    """Flatten to 8 bits, `factor` times smaller. Works by strips, so no full-size copy is made."""
    levels = sample_range(image)
    width, height = image.size
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))

    def strip(top: int) -> Image.Image:
        return flatten(image.crop((0, top, width, min(top + rows, height))), levels).reduce(factor)

    result = strip(0).crop((0, 0, math.ceil(width / factor), math.ceil(height / factor)))
    for top in range(rows, height, rows):
        result.paste(strip(top), (0, top // factor))
    return result


def _orientation(image: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # viewers show a photo with broken EXIF as it is stored
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None
