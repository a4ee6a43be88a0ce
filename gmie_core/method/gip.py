"""Graph information preservation (Eq. 7 and 8): keep the old classes' graph recognisable."""

import math

from torch import Tensor

MIN_CLASSES = 3  # with fewer old classes there is no structure to preserve
WIDTH = 0.02  # of the critic, beside the variance of the rows; a wide one would reward spreading them apart


def graph_information(current: Tensor, previous: Tensor) -> Tensor:
    """Eq. 8: the Donsker-Varadhan lower bound on the information that two graphs share, to be maximised.

    Row i of both [m, k] holds the distances from old class i to the same k classes. A joint sample pairs a
    class's two rows, and the product of the marginals pairs every row with every row, so the bound is at
    most log m. The critic is a narrow Gaussian kernel.
    """
    width = WIDTH * previous.var(0).sum().clamp_min(1e-4)
    critic = -(current[:, None] - previous).square().sum(2) / width
    return critic.diagonal().mean() - critic.flatten().logsumexp(0) + math.log(critic.numel())


def preservation_loss(current: Tensor, previous: Tensor) -> Tensor:
    """What the bound lacks of its ceiling log m. It is never negative."""
    return math.log(len(current)) - graph_information(current, previous)
