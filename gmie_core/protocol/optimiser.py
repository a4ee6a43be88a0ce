"""The optimiser of base training: SGD with momentum, and Muon for the blocks' convolutions if asked for."""

import math

import torch
from torch import Tensor, nn

from gmie_core.protocol.recipes import Recipe

WEIGHT_DECAY = 5e-4
WARM_UP = 0.02


class Optimiser:
    """Muon (Jordan et al., 2024) moves a matrix equally far in all its directions, and so needs fewer epochs.

    It takes only matrices, so it is given a flat view of each kernel, which must be stored channels last.
    """

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.weights = dict(model.named_parameters())
        self.matrices = {
            name: _flat(weight.detach())
            for name, weight in self.weights.items()
            if recipe.muon and weight.ndim == 4 and ".blocks." in name
        }
        rest = [weight for name, weight in self.weights.items() if name not in self.matrices]
        self.sgd = torch.optim.SGD(rest, momentum=0.9, nesterov=True, weight_decay=WEIGHT_DECAY, foreach=True)
        self.rates: dict[torch.optim.Optimizer, float] = {self.sgd: recipe.learning_rate}
        if self.matrices:
            self.muon = torch.optim.Muon(self.matrices.values(), weight_decay=recipe.muon_decay, momentum=0.9)
            self.rates[self.muon] = recipe.learning_rate * recipe.muon

    def step(self, loss: Tensor, progress: float) -> None:
        """The rate warms up, and falls along a cosine to nothing as `progress` reaches 1."""
        for weight in self.weights.values():
            weight.grad = None
        loss.backward()
        for name, matrix in self.matrices.items():
            gradient = self.weights[name].grad
            assert gradient is not None
            matrix.grad = _flat(gradient)
        share = min(progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
        for optimiser, rate in self.rates.items():
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()

    def momentum(self) -> dict[str, Tensor]:
        return {name: self._state(name)["momentum_buffer"] for name in self.weights}

    def restore(self, momentum: dict[str, Tensor]) -> None:
        for name, weight in (self.weights | self.matrices).items():
            self._state(name)["momentum_buffer"] = torch.empty_like(weight).copy_(momentum[name])

    def _state(self, name: str) -> dict[str, Tensor]:
        if name in self.matrices:
            return self.muon.state[self.matrices[name]]
        return self.sgd.state[self.weights[name]]


def _flat(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
