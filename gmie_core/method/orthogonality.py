"""The embedding loss (Eq. 4 and 5), which keeps a weight matrix close to orthonormal."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def orthogonality_loss(matrix: Tensor, iterations: int = 4) -> Tensor:
    """The spectral norm of WᵀW - I for W [r, c], on the smaller Gram matrix, by power iteration.

    The Gram matrix is never formed. The start is fixed, so that no random state is used, and the estimate
    approaches the norm from below.
    """
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    with torch.no_grad():
        probe = torch.arange(1, len(wide) + 1, dtype=wide.dtype, device=wide.device).sin() + 0.5
        for _ in range(iterations):
            probe = normalize(wide @ (probe @ wide) - probe, dim=0)
    return torch.linalg.vector_norm(wide @ (probe @ wide) - probe)
