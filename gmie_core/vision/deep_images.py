"""PNGs and TIFFs with more than 8 bits a sample, which Pillow refuses, misreads or cuts to 8."""

import io
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

SENSOR_DEPTHS = (8, 10, 12, 14, 16)
#: A frame that would fill less of the grey scale than this is stretched over all of it.
NARROW = 1 / 8
#: The share of samples, at each end, that may be dead or hot pixels.
STRAY = 0.001
_SURVEY_PIXELS = 250_000
_ROWS = 128
_PHOTOMETRIC = tifffile.PHOTOMETRIC
#: Codecs that unpack into a buffer of the size that the header states. Others choose their own.
_SIZED_CODECS = {
    tifffile.COMPRESSION[name]
    for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")
}

# They log each oddity of a user's file, and raise for those that matter.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class DeepImage(NamedTuple):
    size: tuple[int, int]
    #: The memory that decoding takes.
    bytes: int
    #: Gives the picture in 8 bits, with the file's orientation and colour profile.
    load: Callable[[], Image.Image]


def open_deep_png(data: bytes) -> DeepImage | None:
    if data[12:16] != b"IHDR" or data[24] != 16:
        return None
    header = Image.open(io.BytesIO(data), formats=["PNG"])

    def load() -> Image.Image:
        samples = np.atleast_3d(imagecodecs.png_decode(data))
        channels = samples.shape[2]
        image = _to_image(samples, colours=3 if channels > 2 else 1, alpha=channels in (2, 4))
        image.info = {name: value for name, value in header.info.items() if name != "transparency"}
        return image

    return DeepImage(header.size, header.width * header.height * 2 * len(header.getbands()), load)


def open_deep_tiff(data: bytes) -> DeepImage | None:
    """The first page, if it is grey or RGB."""
    page = tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False).pages.first
    grey = page.photometric in (_PHOTOMETRIC.MINISBLACK, _PHOTOMETRIC.MINISWHITE)
    if np.max(page.bitspersample) <= 8 or not (grey or page.photometric == _PHOTOMETRIC.RGB):
        return None
    if page.compression not in _SIZED_CODECS:
        raise ValueError("unsupported compression")

    def load() -> Image.Image:
        if not all(page.databytecounts) or max(np.add(page.dataoffsets, page.databytecounts)) > len(data):
            raise ValueError("truncated")
        planes, _, height, width, per_pixel = page.shaped
        stored = page.asarray(squeeze=False, maxworkers=1, buffersize=2**24)[:, 0]
        samples = np.moveaxis(stored, 0, 2).reshape(height, width, planes * per_pixel)
        colours = 1 if grey else 3
        meaning = page.extrasamples[0] if page.extrasamples else tifffile.EXTRASAMPLE.UNASSALPHA
        alpha = samples.shape[2] > colours and meaning != tifffile.EXTRASAMPLE.UNSPECIFIED
        image = _to_image(samples, colours, alpha, inverted=page.photometric == _PHOTOMETRIC.MINISWHITE)
        if alpha and meaning == tifffile.EXTRASAMPLE.ASSOCALPHA:
            premultiplied = "La" if grey else "RGBa"
            image = Image.frombytes(premultiplied, image.size, image.tobytes()).convert(image.mode)
        image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
        image.info["icc_profile"] = page.iccprofile
        return image

    largest = max(page.nbytes, math.prod(page.chunks) * np.dtype(page.dtype).itemsize)
    return DeepImage((page.imagewidth, page.imagelength), largest, load)


def _to_image(samples: np.ndarray, colours: int, alpha: bool, inverted: bool = False) -> Image.Image:
    """`samples` is [h, w, channels]. Works by strips, so no full-size copy in floats is made."""
    rows = [slice(top, top + _ROWS) for top in range(0, len(samples), _ROWS)]
    colour, pixels = samples[..., :colours], np.empty((*samples.shape[:2], colours + alpha), np.uint8)
    black, white = _full_range(colour[strip] for strip in rows)
    black, white = _narrow_range(colour, black, white) or (black, white)
    high_byte = colours == 3 and samples.dtype == np.uint16 and (black, white) == (0, 0xFFFF)
    levels = (white, black) if inverted else (black, white)
    opaque = _full_range(samples[strip, :, colours] for strip in rows) if alpha else ()
    for strip in rows:
        pixels[strip, :, :colours] = colour[strip] >> 8 if high_byte else _to_bytes(colour[strip], levels)
        if alpha:
            pixels[strip, :, colours] = _to_bytes(samples[strip, :, colours], opaque)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _full_range(strips: Iterable[np.ndarray]) -> tuple[float, float]:
    """Files seldom say how much of their range the camera could fill, so the brightest sample decides."""
    low, high, floating, widened = np.inf, -np.inf, False, True
    for samples in strips:
        if (finite := samples[np.isfinite(samples)]).size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        floating = samples.dtype.kind == "f"
        # 8-bit values stretched to 16 bits are dark only if the scene was.
        widened = widened and not floating and not ((samples % 257).any() and (samples % 256).any())
    if floating and low > -0.25 and high < 2:  # 0 to 1, with the overshoot that filters leave
        return 0, 1
    if low < 0 or high > 0xFFFF:
        return low, max(high, np.nextafter(low, np.inf))
    return 0, 0xFFFF if widened else next(2**bits - 1 for bits in SENSOR_DEPTHS if high < 2**bits)


def _narrow_range(samples: np.ndarray, black: float, white: float) -> tuple[float, float] | None:
    """The coldest and hottest value of a frame, such as a thermal camera's, that 8 bits would flatten."""
    step = math.ceil(math.sqrt(samples.shape[0] * samples.shape[1] / _SURVEY_PIXELS))
    survey = samples[::step, ::step].astype(np.float64)
    survey = np.sort(survey[np.isfinite(survey)])
    if not survey.size:
        return None
    strays = int(STRAY * survey.size)
    low, high = survey[strays], survey[-1 - strays]
    survey = survey[(survey >= 2 * low - high) & (survey <= 2 * high - low)]
    filled = (survey[-1] - survey[0]) / (white - black)
    hides_detail = np.count_nonzero(np.diff(survey)) > 2 * (255 * filled + 1)
    return (survey[0], survey[-1]) if filled < NARROW and hides_detail else None


def _to_bytes(samples: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    black, white = levels
    scaled = (samples.astype(np.float64) - black) / (white - black) * 255
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)
