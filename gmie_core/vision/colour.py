"""Bring any sample depth, transparency and colour space to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFile

_DEEP_MODES = {"I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B"}
_ROWS = 128


def with_low_bytes(image: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """Load `image`. If it holds colour of 8 to 14 bits in 16-bit samples, return that at full brightness.

    Pillow keeps only the high byte of 16-bit colour, which leaves 16 levels of a 12-bit camera's 4,096.
    Decoding again with the byte order swapped yields the low bytes.
    """
    arguments = image.tile[0].args if image.tile else None
    layout = arguments[0] if isinstance(arguments, tuple) and arguments else arguments
    channels, _, order = str(layout).partition(";")
    image.load()
    if channels not in ("RGB", "RGBX", "RGBA") or order not in _OTHER_BYTE:
        return image
    if max(high for _, high in np.array(image.getextrema())[:3]) >= 64:
        return image

    swapped = f"{channels};{_OTHER_BYTE[order]}"
    low = Image.open(io.BytesIO(data), formats=[str(image.format)])
    low.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in low.tile
    ]
    low.load()
    boxes = _strips(image)

    def samples(box: tuple[int, int, int, int]) -> np.ndarray:
        return np.asarray(image.crop(box)).astype(np.uint16) << 8 | np.asarray(low.crop(box))

    if all(_is_widened(samples(box)[..., :3]) for box in boxes):
        return image
    white = _white_level(max(samples(box)[..., :3].max() for box in boxes))
    for box in boxes:
        image.paste(Image.fromarray(_to_bytes(samples(box), 0, white)), box)
    return image


def sample_range(image: Image.Image) -> tuple[float, float] | None:
    """The values of black and white in a grey image of more than 8 bits; None for any other image.

    Files seldom say how many of their bits the camera filled, so the brightest sample decides.
    """
    if image.mode not in _DEEP_MODES:
        return None
    low, high, widened = np.inf, -np.inf, image.mode != "F"
    for box in _strips(image):
        samples = np.asarray(image.crop(box))
        if (finite := samples[np.isfinite(samples)]).size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        widened = widened and _is_widened(samples)
    if image.mode == "F" and low > -0.25 and high < 2:  # 0 to 1, with the overshoot that filters leave
        return 0, 1
    if low < 0 or high > 0xFFFF:
        return low, max(high, np.nextafter(low, np.inf))
    return 0, 0xFFFF if widened else _white_level(high)


def flatten(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """An 8-bit image in mode L, RGB or CMYK, with any transparency laid over white."""
    if levels is not None:
        samples = np.asarray(image)
        grey = _to_bytes(samples, *levels)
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


def _is_widened(samples: np.ndarray) -> bool:
    """Whether these are 8-bit values stretched to 16 bits, which are dark only if the scene was."""
    return not (samples % 257).any() or not (samples % 256).any()


def _white_level(brightest: float) -> int:
    return next(2**bits - 1 for bits in _SENSOR_DEPTHS if brightest < 2**bits)


def _to_bytes(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (samples.astype(np.float64) - black) / (white - black) * 255
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)
