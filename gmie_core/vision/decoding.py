"""Turn a file's bytes into an upright sRGB image, whatever its format. Imports no torch."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from PIL import ExifTags, Image

from gmie_core.vision import short_jpegs
from gmie_core.vision.colour import background, flatten, to_srgb
from gmie_core.vision.deep_images import open_deep_png, open_deep_tiff
from gmie_core.vision.views import Region

Box = tuple[int, int, int, int]

MAX_PIXELS = 70_000_000
MAX_BASELINE_JPEG_PIXELS = 210_000_000  # decoded at an eighth of its size, so it costs little memory
MAX_DEEP_BYTES = 600_000_000
MAX_ASPECT = 100
SIGNATURE_BYTES = 64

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


def decode_image(data: bytes, size: int | None = None, region: Region | None = None) -> Image.Image:
    """Decode the first frame to upright 8-bit sRGB, with no transparency and no metadata.

    With `size`, the caller needs no more than `size` x `size` pixels: a large image then comes back
    smaller, with its aspect kept and both sides at least `size`. With `region`, only that part comes
    back. It is cut first, so a small part of a large image keeps its detail.
    """
    return decode_views(data, size, [region])[0]


def decode_views(data: bytes, size: int | None, views: Sequence[Region | None]) -> list[Image.Image]:
    """Exactly what `decode_image` gives for each view, from one decoding.

    A large JPEG is decoded once for each reduction that its views allow, so that no view's pixels
    depend on which others were asked for.
    """
    kind = _identify(data)
    try:
        return _decode(data, kind, size, views)
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageTooLargeError(
            f"it has more than {MAX_BASELINE_JPEG_PIXELS // 10**6} megapixels; scale it down"
        ) from None
    except Exception as error:  # the codecs report bad data with a dozen exception types
        raise ImageError(
            f"it is truncated, damaged or a kind of {kind} that is not supported; save it again"
        ) from error


def image_format(start: bytes) -> str | None:
    """The supported format that a file claims to be in, going by its first `SIGNATURE_BYTES`."""
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None)


def _identify(data: bytes) -> str:
    if not data:
        raise NotAnImageError("it is empty")
    if (kind := image_format(data)) is None:
        raise NotAnImageError("it is not a JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF image")
    if kind == "HEIF" and not _HEIF_INSTALLED:
        raise ImageError('it is HEIC, which needs `pip install ".[heic]"` in the server\'s clone of gmie')
    return kind


def _decode(data: bytes, kind: str, size: int | None, views: Sequence[Region | None]) -> list[Image.Image]:
    if kind == "JPEG":
        try:
            return _decode_jpeg(data, size, views)
        except OSError as error:
            if not short_jpegs.is_nearly_whole(data):
                raise ImageError("it is truncated; copy or save it again") from error
        return _decode_jpeg(data + short_jpegs.END_MARKER, size, views)
    if deep := open_deep_png(data) if kind == "PNG" else open_deep_tiff(data) if kind == "TIFF" else None:
        _check_limits(*deep.size, MAX_PIXELS)
        if deep.bytes > MAX_DEEP_BYTES:
            raise ImageTooLargeError(
                f"its samples take more than {MAX_DEEP_BYTES // 10**6} MB; scale it down"
            )
        with _budget.reserve(max(deep.size[0] * deep.size[1], deep.bytes // 2)):
            return _finish(deep.load(), size, views)
    image = Image.open(io.BytesIO(data), formats=[kind])
    _check_limits(*image.size, MAX_PIXELS)
    with _budget.reserve(image.width * image.height):
        image.load()
        results = _finish(image, size, views)
        del image  # frees the full-size pixels before the next large image starts
    return results


def _decode_jpeg(data: bytes, size: int | None, views: Sequence[Region | None]) -> list[Image.Image]:
    header = Image.open(io.BytesIO(data), formats=["JPEG"])
    progressive = header.info.get("progressive")
    width, height = header.size
    _check_limits(width, height, MAX_PIXELS if progressive else MAX_BASELINE_JPEG_PIXELS)
    scales = {view: _jpeg_scale(header, size, view) for view in views}
    results: dict[Region | None, Image.Image] = {}
    for scale in set(scales.values()):
        image = header if not results else Image.open(io.BytesIO(data), formats=["JPEG"])
        image.draft(None, (width // scale, height // scale))
        image.decodermaxblock = len(data)
        alike = [view for view in scales if scales[view] == scale]
        # A progressive JPEG keeps all its coefficients in memory, however small it is decoded.
        with _budget.reserve(width * height if progressive else image.width * image.height):
            image.load()
            results |= zip(alike, _finish(image, size, alike), strict=True)
            image.close()
    return [results[view] for view in views]


def _jpeg_scale(image: Image.Image, size: int | None, view: Region | None) -> int:
    """How many times smaller the codec may decode."""
    if not size:
        return 1
    left, top, right, bottom = _stored_box(image, view)
    allowed = min(right - left, bottom - top) // round(size * _JPEG_MARGIN)
    least = 2 if image.width * image.height > MAX_PIXELS else 1
    return next((scale for scale in (8, 4, 2) if scale <= allowed), least)


def _finish(image: Image.Image, size: int | None, views: Sequence[Region | None]) -> list[Image.Image]:
    paper, turn = background(image), _UPRIGHT.get(_orientation(image))
    results = []
    for view in views:
        left, top, right, bottom = box = _stored_box(image, view)
        factor = max(1, min(right - left, bottom - top) // (size * _BOX_MARGIN)) if size else 1
        result = to_srgb(_flatten_reduced(image, box, factor, paper), image.info.get("icc_profile"))
        result.info = {}
        results.append(result if turn is None else result.transpose(turn))
    return results


def _stored_box(image: Image.Image, view: Region | None) -> Box:
    """Where a part of the upright image lies among the pixels as they are stored."""
    if view is None:
        return 0, 0, *image.size
    orientation = _orientation(image)
    width, height = image.size[::-1] if orientation > 4 else image.size
    left, top, right, bottom = pixel_box(view, width, height)
    if orientation in (2, 3, 6, 7):
        left, right = width - right, width - left
    if orientation in (3, 4, 7, 8):
        top, bottom = height - bottom, height - top
    return (top, left, bottom, right) if orientation > 4 else (left, top, right, bottom)


def pixel_box(region: Region, width: int, height: int) -> Box:
    """The region's edges, each rounded to the nearest pixel. It holds at least one."""
    left, top = min(round(region.left * width), width - 1), min(round(region.top * height), height - 1)
    return left, top, max(round(region.right * width), left + 1), max(round(region.bottom * height), top + 1)


def _check_limits(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageTooLargeError(
            f"it is {width} x {height}, more than {max_pixels // 10**6} megapixels; scale it down"
        )
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise ImageTooLargeError(
            f"it is {width} x {height}, more than {MAX_ASPECT} times as long as it is wide; crop it"
        )


def _flatten_reduced(image: Image.Image, box: Box, factor: int, paper: str | None) -> Image.Image:
    """The box without transparency, `factor` times smaller. Works by strips, so no full-size copy is made."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))

    def strip(row: int) -> Image.Image:
        return flatten(image.crop((left, top + row, right, min(top + row + rows, bottom))), paper).reduce(
            factor
        )

    result = strip(0).crop((0, 0, math.ceil(width / factor), math.ceil(height / factor)))
    for row in range(rows, height, rows):
        result.paste(strip(row), (0, row // factor))
    return result


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # viewers show a photo with broken EXIF as it is stored
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in _UPRIGHT:
            return int(orientation)
    return 1
