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


def signature(data: bytes, region: Region | None = None) -> Tensor:
    """[SIZE]: a thumbnail with values from 0 to 1, then the square roots of a colour histogram."""
    small = decode_image(data, DECODED, region).resize((SAMPLED, SAMPLED), Image.Resampling.BILINEAR)
    pixels = np.asarray(small, np.float32) / 255
    thumbnail = pixels.reshape(SIDE, 3, SIDE, 3, 3).mean((1, 3))
    shares = np.maximum(1 - abs(pixels.reshape(-1, 3, 1) * (LEVELS - 1) - np.arange(LEVELS)), 0)
    red, green, blue = shares.transpose(1, 0, 2)
    histogram = (red[:, :, None] * green[:, None]).reshape(len(red), -1).T @ blue / len(red)
    return torch.from_numpy(np.concatenate([thumbnail.ravel(), np.sqrt(histogram).ravel()], dtype=np.float32))
