"""Points on the Grassmann manifold G(d, p): p-dimensional subspaces, held as orthonormal bases."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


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


def subspace_distance(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 6 for every pair of bases [a, d, p] and [b, d, p], as [a, b].

    It is 0 for equal subspaces and sqrt(p) for orthogonal ones.
    """
    p = first.shape[-1]
    if p == 1:
        return line_distance(first[..., 0] @ second[..., 0].T)
    overlap = torch.einsum("bdp,adq->abpq", second, first)
    identity = torch.eye(p, dtype=first.dtype, device=first.device)
    return torch.linalg.matrix_norm(identity - overlap.mT @ overlap)


def line_distance(cosines: Tensor) -> Tensor:
    """Eq. 6 for p = 1, from the cosines between lines."""
    return (1 - cosines.square()).clamp_min(0)
