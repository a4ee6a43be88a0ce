"""The usual few-shot heads, with settings chosen on held-out training images."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

CHUNK = 1024


def class_means(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The classes [C] among labels [n], and the unit mean [C, d] of each one's unit features [n, d]."""
    classes, rows = labels.unique(return_inverse=True)
    return classes, normalize(
        features.new_zeros(len(classes), features.shape[1]).index_add_(0, rows, features)
    )


class ClassMeans:
    """The class whose mean has the largest cosine."""

    def __init__(self) -> None:
        self.classes = torch.empty(0, dtype=torch.int64)
        self.patterns = torch.empty(0)

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        self._append(*class_means(normalize(embeddings), labels))

    def predict(self, embeddings: Tensor) -> Tensor:
        nearest = [(chunk @ self.patterns.T).argmax(1) for chunk in embeddings.split(CHUNK)]
        return self.classes[torch.cat(nearest)]

    def _append(self, classes: Tensor, patterns: Tensor) -> None:
        self.classes = torch.cat([self.classes, classes])
        self.patterns = torch.cat([self.patterns, patterns])


class NearestNeighbour(ClassMeans):
    """The class of the taught image with the largest cosine: every image is a pattern."""

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        self._append(labels, normalize(embeddings))


class Teen(ClassMeans):
    """TEEN (Wang et al., NeurIPS 2023): each new mean moves toward the base means that resemble it."""

    def __init__(self, shift: float = 0.3, sharpness: float = 16) -> None:
        super().__init__()
        self.shift, self.sharpness = shift, sharpness
        self.base: Tensor | None = None

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        classes, means = class_means(normalize(embeddings), labels)
        if self.base is None:
            self.base = means
        else:
            similar = normalize((self.sharpness * means @ self.base.T).softmax(1) @ self.base)
            means = normalize(means.lerp(similar, self.shift))
        self._append(classes, means)


class FineTuning(ClassMeans):
    """A cosine classifier that starts at the class means, and trains every pattern on the new shots alone."""

    def __init__(self, rate: float = 0.003, steps: int = 30) -> None:
        super().__init__()
        self.rate, self.steps = rate, steps

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        is_base = not len(self.classes)
        super().learn(embeddings, labels)
        if is_base:
            return
        features, rows = normalize(embeddings), (labels[:, None] == self.classes).int().argmax(1)
        patterns = self.patterns.clone().requires_grad_()
        optimiser = torch.optim.SGD([patterns], self.rate, momentum=0.9)
        for _ in range(self.steps):
            optimiser.zero_grad()
            cross_entropy(16 * features @ normalize(patterns).T, rows).backward()
            optimiser.step()
        self.patterns = normalize(patterns.detach())


class LogisticRegression:
    """Refitted by L-BFGS on every image so far, with classes weighted equally.

    Unweighted, 500 images of a base class drown 5 of a new one. Features are normalised, centred and
    normalised again, so that `penalty` means the same for every backbone.
    """

    def __init__(self, penalty: float) -> None:
        self.penalty = penalty
        self.taught: list[tuple[Tensor, Tensor]] = []

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        self.taught.append((normalize(embeddings), labels))

    def predict(self, embeddings: Tensor) -> Tensor:
        features, labels = map(torch.cat, zip(*self.taught, strict=True))
        classes, rows, counts = labels.unique(return_inverse=True, return_counts=True)
        shares = 1 / counts[rows]
        centre = shares @ features / len(classes)
        features = normalize(features - centre)
        weights = torch.zeros(len(classes), features.shape[1], requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [weights], max_iter=200, tolerance_change=1e-4, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            value = shares @ cross_entropy(features @ weights.T, rows, reduction="none")
            value = value + self.penalty / 2 * weights.square().sum()
            value.backward()
            return value.detach()

        optimiser.step(loss)
        return classes[((normalize(embeddings) - centre) @ weights.detach().T).argmax(1)]
