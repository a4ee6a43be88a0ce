"""Bring any transparency and colour space to sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

#: A colour with every channel this bright cannot be seen on white.
NEARLY_WHITE = 235
_SURVEY_SIZE = 512


def background(image: Image.Image) -> str | None:
    """What lies under the image's transparency: white, or black if the drawing itself is white."""
    if not image.has_transparency_data:
        return None
    size = min(image.width, _SURVEY_SIZE), min(image.height, _SURVEY_SIZE)
    survey = np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("RGBA"))
    opacity = survey[..., 3] / 255
    white = opacity[survey[..., :3].min(axis=2) >= NEARLY_WHITE].sum()
    visible, clear = opacity.sum() - white, (1 - opacity).sum()
    return "black" if white > 9 * visible and clear > visible else "white"


def flatten(image: Image.Image, background: str | None) -> Image.Image:
    """An image in mode L, RGB or CMYK, with any transparency laid over `background`."""
    if background:
        layer = image.convert("RGBA")
        paper = Image.new("RGB", image.size, background)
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
