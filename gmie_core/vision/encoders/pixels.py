"""From an image to a network's input."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn


def resize(image: Image.Image, size: int) -> np.ndarray:
    """The whole of an RGB image as a square: uint8 [size, size, 3]."""
    # Width first, as in an exported file. Left to itself, Pillow picks the order by shape and version.
    narrowed = image.resize((size, image.height), Image.Resampling.BICUBIC)
    return np.array(narrowed.resize((size, size), Image.Resampling.BICUBIC))


class PixelNetwork(nn.Module):
    """A network with its normalisation: pixels [n, size, size, 3] in 0..255 to embeddings [n, d]."""

    network: Any  # its layers differ from one architecture to the next
    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)
