"""Points on the Grassmann manifold G(d, p): p-dimensional subspaces, held as orthonormal bases."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad


def orthonormal_basis(patterns: Tensor) -> Tensor:
    """Eq. 1: the basis [..., d, p] that Householder QR gives for patterns [..., d, p].

    Each basis vector points the way of its column, so a single pattern is just normalised.
    """
    if patterns.shape[-1] == 1:
        return normalize(patterns, dim=-2)
    basis, triangle = torch.linalg.qr(patterns)
    flipped = triangle.diagonal(dim1=-2, dim2=-1) < 0
    return torch.where(flipped.unsqueeze(-2), -basis, basis)


def residual(features: Tensor, bases: Tensor) -> Tensor:
    """The part f - P Pᵀ f [..., d] of features [..., d] that lies outside the subspaces [..., d, p]."""
    coordinates = (bases * features.unsqueeze(-1)).sum(-2, keepdim=True)
    return features - (bases * coordinates).sum(-1)


def subspace_distances(patterns: Tensor, owners: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """Eq. 6 [m, k] from each class of `rows` [m] to k `others` [m, k].

    A class's subspace is spanned by the patterns [L, d] that it owns [L]. Where two have unequal p, the
    identity has the smaller p: the distance is 0 when one lies within the other, and sqrt(p) when they are
    orthogonal.
    """
    if not others.numel():
        return patterns.new_zeros(others.shape)
    classes, columns = others.unique(return_inverse=True)
    first, first_slots, first_p = _bases(patterns, owners, rows)
    second, second_slots, second_p = _bases(patterns, owners, classes)
    width = int(max(first_p.max(), second_p.max()))
    left = pad(first_slots, (0, width - first_slots.shape[1]), value=-1)[:, None, :, None]
    right = pad(second_slots, (0, width - second_slots.shape[1]), value=-1)[columns][:, :, None]
    overlap = pad(first @ second.T, (0, 1, 0, 1))[left, right]  # slot -1 reads the padding
    first_p, second_p = first_p[:, None, None, None], second_p[columns][..., None, None]
    overlap = torch.where(first_p >= second_p, overlap, overlap.mT)
    steps = torch.arange(width, device=patterns.device)
    identity = (steps[:, None] == steps) & (steps < first_p.minimum(second_p))
    return torch.linalg.matrix_norm(identity.to(patterns.dtype) - overlap.mT @ overlap)


def _bases(patterns: Tensor, owners: Tensor, classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The classes' basis vectors [b, d], the rows [c, p] of each one's (padded with -1), and their p [c]."""
    owned = classes[:, None] == owners
    sizes = owned.sum(1)
    slots = classes.new_full((len(classes), int(sizes.max())), -1)
    vectors, used = [], 0
    for p in sizes.unique().tolist():
        looks = owned[sizes == p].nonzero()[:, 1]
        vectors.append(orthonormal_basis(patterns[looks.view(-1, p)].mT).mT.flatten(0, 1))
        slots[sizes == p, :p] = torch.arange(used, used + len(looks), device=slots.device).view(-1, p)
        used += len(looks)
    return torch.cat(vectors), slots, sizes
