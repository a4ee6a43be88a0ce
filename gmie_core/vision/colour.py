"""Bring any sample depth, transparency and colour space to 8-bit sRGB."""

import io
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile

_DEEP_MODES = {"I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B"}
_NATIVE_ORDER = {"32BF": "32NF", "32BS": "32NS", "16BS": "16NS"}  # libtiff swaps; Pillow would swap again
_ROWS = 128


def load_samples(image: ImageFile.ImageFile, data: bytes) -> None:
    """Load `image`. If it holds colour of 8 to 14 bits in 16-bit samples, bring that to full brightness.

    Pillow keeps only the high byte of 16-bit colour, which leaves 16 levels of a 12-bit camera's 4,096.
    Decoding again with the byte order swapped yields the low bytes.
    """
    arguments = image.tile[0].args if image.tile else None
    layout = arguments[0] if isinstance(arguments, tuple) and arguments else arguments
    channels, _, order = str(layout).partition(";")
    if order in _NATIVE_ORDER and image.tile[0].codec_name == "libtiff":
        _set_layout(image, f"{channels};{_NATIVE_ORDER[order]}")
    image.load()
    if channels not in ("RGB", "RGBX", "RGBA") or order not in _OTHER_BYTE:
        return
    if max(high for _, high in np.array(image.getextrema())[:3]) >= 64:
        return

    low = Image.open(io.BytesIO(data), formats=[str(image.format)])
    _set_layout(low, f"{channels};{_OTHER_BYTE[order]}")
    low.load()
    boxes = _strips(image)

    def samples(box: tuple[int, int, int, int]) -> np.ndarray:
        return np.asarray(image.crop(box)).astype(np.uint16) << 8 | np.asarray(low.crop(box))

    levels = black_and_white(samples(box)[..., :3] for box in boxes)
    for box in boxes:
        image.paste(Image.fromarray(to_bytes(samples(box), *levels)), box)


def sample_range(image: Image.Image) -> tuple[float, float] | None:
    """The values of black and white in a grey image of more than 8 bits; None for any other image."""
    if image.mode not in _DEEP_MODES:
        return None
    black, white = black_and_white(np.asarray(image.crop(box)) for box in _strips(image))
    zero_is_white = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    return (white, black) if zero_is_white else (black, white)


def black_and_white(strips: Iterable[np.ndarray]) -> tuple[float, float]:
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
    return 0, 0xFFFF if widened else next(2**bits - 1 for bits in _SENSOR_DEPTHS if high < 2**bits)


def to_bytes(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (samples.astype(np.float64) - black) / (white - black) * 255
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def flatten(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """An 8-bit image in mode L, RGB or CMYK, with any transparency laid over white."""
    if levels is not None:
        samples = np.asarray(image)
        grey = to_bytes(samples, *levels)
        if "transparency" in image.info:
            grey[samples == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply the embedded colour profile, such as a phone's Display P3 or a printer's CMYK."""
    transform = _srgb_transform(profile, image.mode) if isinstance(profile, bytes) else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=4)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # its one-pixel cache is not safe across threads
        )
    except ImageCms.PyCMSError:  # viewers ignore a broken profile, or one for another colour space
        return None


def _strips(image: Image.Image) -> list[tuple[int, int, int, int]]:
    return [(0, top, image.width, min(top + _ROWS, image.height)) for top in range(0, image.height, _ROWS)]


def _set_layout(image: ImageFile.ImageFile, layout: str) -> None:
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
        for tile in image.tile
    ]
