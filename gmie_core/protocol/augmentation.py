"""Augmentation of a whole batch at once, on the device that holds it."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from gmie_core.vision.encoders.resnet import MEAN, STD

SHIFT = 1 / 8
CUTOUT = 1 / 4
JITTER = 0.2


def standardise(pixels: Tensor) -> Tensor:
    """Turn pixels [n, 3, s, s] in 0..255 into the network's input."""
    mean, std = torch.tensor([MEAN, STD], device=pixels.device)[..., None, None] * 255
    return (pixels - mean) / std


def augment(pixels: Tensor, min_zoom: float, generator: torch.Generator, side: int | None = None) -> Tensor:
    """Jitter the colours of uint8 [n, 3, s, s], standardise, crop, flip and cut a square out.

    A crop's side is between `min_zoom` and 1 times the image's, and is scaled to `side` pixels, or else to
    the image's size. Random numbers come from the CPU's `generator`, so a seed gives the same views on every
    device.
    """
    count, _, size, _ = pixels.shape
    draws = torch.rand(9, count, generator=generator).to(pixels.device)
    brightness, contrast, saturation = (1 + JITTER * (2 * draws[:3] - 1))[..., None, None, None]
    images = pixels * brightness
    grey = images.mean(1, keepdim=True)
    images = grey.lerp(images, saturation)
    images = grey.mean((2, 3), keepdim=True).lerp(images, contrast)
    images = standardise(images.clamp(0, 255))

    zoom = min_zoom + (1 - min_zoom) * draws[3]
    transform = torch.zeros(count, 2, 3, device=pixels.device)
    transform[:, 0, 0] = torch.where(draws[4] < 0.5, zoom, -zoom)
    transform[:, 1, 1] = zoom
    # Shifts are whole pixels: an unzoomed crop then stays as sharp as the test images.
    reach = size * ((1 - zoom) / 2).clamp(min=SHIFT) + 0.5
    transform[:, :, 2] = ((2 * draws[5:7] - 1) * reach).round().T * 2 / size
    side = side or size
    images = grid_sample(images, affine_grid(transform, [count, 3, side, side], False), align_corners=False)

    positions = torch.arange(side, device=pixels.device)
    rows, columns = (positions - draws[7:9, :, None] * side).abs() < side * CUTOUT / 2
    return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0)
