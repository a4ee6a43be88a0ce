"""The one way that an image is scored against the classes: by the head, in sessions and in validation."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

LEAD = (0.005, 0.2)  # of a remembered photo's class over all others on that very photo: least and most
REACH = 0.5  # of the way from that photo to the nearest pattern


class Scorer(torch.nn.Module):
    """A look's score is linear, and a class scores as its best look does. Plain tensor code, for export."""

    weights: Tensor  # [L, d], on the image's direction in the whitened space
    names: Tensor | None  # [L, d], on its unit embedding
    biases: Tensor  # [L]
    owners: Tensor  # [L], each look's column among the classes

    def __init__(self, weights: Tensor, names: Tensor | None, biases: Tensor, owners: Tensor) -> None:
        super().__init__()
        self.register_buffer("weights", weights)
        self.register_buffer("names", names)
        self.register_buffer("biases", biases)
        self.register_buffer("owners", owners)
        self.classes = int(owners.max()) + 1
        self.one_look_each = torch.equal(owners, torch.arange(self.classes))

    def forward(self, projected: Tensor, unit: Tensor) -> Tensor:
        """Scores [n, C] for images, given as directions in the space [n, d] and as unit embeddings [n, d]."""
        scores = self.look_scores(projected, unit)
        return scores if self.one_look_each else best_of_each(scores, self.owners, self.classes)

    def look_scores(self, projected: Tensor, unit: Tensor) -> Tensor:
        """The scores [n, L] of single looks."""
        scores = projected @ self.weights.T + self.biases
        return scores if self.names is None else scores + unit @ self.names.T

    def remembering(self, projected: Tensor, unit: Tensor, owners: Tensor) -> "Scorer":
        """With a further look for each of these photos [m, d], in those columns [m].

        It beats every other look on the photo itself, and falls behind as the cosine to it falls. It is
        behind well before the nearest pattern, so a misfiled photo does not take its true class's others.
        """
        distances = 1 - (projected @ normalize(self.weights).T).amax(1)
        biases = self.look_scores(projected, unit).amax(1) + (REACH * distances).clamp(*LEAD) - 1
        names = None if self.names is None else torch.cat([self.names, torch.zeros_like(unit)])
        return Scorer(
            torch.cat([self.weights, projected]),
            names,
            torch.cat([self.biases, biases]),
            torch.cat([self.owners, owners]),
        )

    def only(self, kept: Tensor) -> "Scorer":
        """For the classes where `kept` [C] is true."""
        looks = kept[self.owners]
        names = None if self.names is None else self.names[looks]
        return Scorer(self.weights[looks], names, self.biases[looks], kept.cumsum(0)[self.owners[looks]] - 1)


def best_of_each(values: Tensor, owners: Tensor, classes: int) -> Tensor:
    """The largest [n, C] of the values [n, L] that each class owns."""
    lowest = values.new_full((values.shape[0], classes), -torch.inf)
    return lowest.scatter_reduce(1, owners.expand_as(values), values, "amax")
