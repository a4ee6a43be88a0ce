"""A small description of a picture that needs no network. `gmie_core.method.scenes` compares them."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gmie_core.method.scenes import LEVELS, SIDE, SIZE
from gmie_core.vision.decoding import decode_image
from gmie_core.vision.views import Region

__all__ = ["SIGNATURE_KEY", "SIZE", "signature"]

#: What signatures are cached under. Change it with anything that changes their values.
SIGNATURE_KEY = "signature-1"
#: Decoding straight to a thumbnail's size would make the result depend on the file's size.
DECODED = 128
SAMPLED = 3 * SIDE
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
#: A pixel whose channels are closer than this is grey.
CHROMA = 0.05


def signature(data: bytes, region: Region | None = None) -> Tensor:
    """[SIZE]: a grey thumbnail, the square roots of a colour histogram, and the share that has colour."""
    small = decode_image(data, DECODED, region).resize((SAMPLED, SAMPLED), Image.Resampling.BILINEAR)
    pixels = np.asarray(small, np.float32).reshape(-1, 3) / 255
    thumbnail = (pixels @ LUMA).reshape(SIDE, 3, SIDE, 3).mean((1, 3))
    red, green, blue = np.maximum(1 - abs(pixels.T[:, :, None] * (LEVELS - 1) - np.arange(LEVELS)), 0)
    histogram = (red[:, :, None] * green[:, None]).reshape(len(pixels), -1).T @ blue / len(pixels)
    coloured = (np.ptp(pixels, axis=1) > CHROMA).mean()
    parts = [thumbnail.ravel(), np.sqrt(histogram).ravel(), [coloured]]
    return torch.from_numpy(np.concatenate(parts, dtype=np.float32))
