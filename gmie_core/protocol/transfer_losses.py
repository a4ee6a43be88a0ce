"""Two terms of base training that keep features useful for classes to come (Oh, Baik and Lee, 2024)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def separation(cosines: Tensor, labels: Tensor) -> Tensor:
    """How far apart images of different classes lie, given the cosines [n, n] of a batch.

    Lowering it makes the classes share features, where cross-entropy would give each its own.
    """
    others = labels[:, None] != labels
    return ((1 - cosines) * others).sum() / others.sum().clamp_min(1)


def contrastive_loss(logits: Tensor, pairs: int) -> Tensor:
    """The first and the last `pairs` of a batch are views of the same images, and each must find its other.

    `logits` [n, n] are scaled cosines. This keeps what tells the images of one class apart.
    """
    rows = torch.arange(len(logits), device=logits.device)
    views = torch.cat([rows[:pairs], rows[-pairs:]])
    return cross_entropy(logits[views].masked_fill(views[:, None] == rows, -torch.inf), views.roll(pairs))
