"""How much an image resembles the taught classes at all, which the scores that rank them do not say.

The similarity to a look is exp(-distance): 1 at the look's mean, and falling toward 0. The distance is the
squared one in the whitened space, over the look's reach and the image's distance from the centre, up to 1.
The latter tells against an untaught thing, which is a little like many classes and so lies among them.
"""

import torch
from torch import Tensor

from gmie_core.method.state import State
from gmie_core.method.statistics import Looks

SPREAD_PRIOR = 8  # shots' worth of trust in the usual spread, beside a look's own
MAX_SPREAD = 8.0
MIN_VARIANCE = 0.02  # of unit embeddings; looks that vary less are no measure for the others
CENTRE = 0.05  # added to the squared distance from the centre, where a class may lie too
NEGATIVE_REACH = 1.5  # less than a photo's, or a negative example takes too many of a near class's photos
PHOTO_REACH = 2.0  # of a single photo: two photos differ by the noise of both


class Similarity(torch.nn.Module):
    """To each of some points [m, d] of the whitened space. Plain tensor code, for export."""

    points: Tensor
    squares: Tensor
    reaches: Tensor

    def __init__(self, points: Tensor, reaches: Tensor | float) -> None:
        """`reaches` are [m], or one for all."""
        super().__init__()
        self.register_buffer("points", points)
        self.register_buffer("squares", points.square().sum(1))
        self.register_buffer("reaches", torch.ones(len(points)) * reaches)

    def forward(self, whitened: Tensor) -> Tensor:
        """[n, m], for images in the whitened space [n, d]."""
        squares = (whitened * whitened).sum(1, keepdim=True)
        distances = (squares - 2 * whitened @ self.points.T + self.squares).clamp_min(0)
        return (-distances / self.reaches / (squares + CENTRE).clamp_max(1).sqrt()).exp()


def reaches(state: State, looks: Looks) -> Tensor:
    """How far [L] fresh photos lie from each look's mean, relative to the rest, so that one threshold serves.

    The mean of few shots is itself off, and some looks vary more than most. None is trusted to vary less,
    since shots from one burst always do.
    """
    statistics = state.statistics
    counts = looks.counts.clamp_min(1)
    scatters = counts * (1 - looks.means.square().sum(1)).clamp_min(0)
    spreads, several = torch.ones(len(looks)), counts > 1
    if several.any():
        usual = (scatters / (counts - 1))[several].quantile(0.5).clamp_min(MIN_VARIANCE)
        spreads = ((scatters / usual + SPREAD_PRIOR) / (counts - 1 + SPREAD_PRIOR)).where(several, 1)
    return (1 + 1 / statistics.counts[statistics.rows(looks.labels)]) * spreads.clamp(1, MAX_SPREAD)
