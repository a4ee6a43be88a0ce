"""Gradient descent on a weighted sum of losses that lets none of them rise.

The closed-form patterns start close to the minimum of every term. Plain SGD on the sum then trades one
term for another, and over many small sessions those trades add up to drift.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

SHARE = 0.5  # of the descent that it would have alone, which each term is promised
SWEEPS = 8
ROUNDING = 1e-6


def descend(
    losses: Callable[[Tensor], dict[str, Tensor]],
    weights: dict[str, float],
    patterns: Tensor,
    steps: int,
    rate: float,
) -> tuple[Tensor, dict[str, Tensor]]:
    """Move unit patterns [c, d] downhill. Returns them, and each loss at the start and after every step.

    A step must lower the sum and leave no loss above its start. Otherwise it is undone and the rate halved.
    """

    def evaluate(at: Tensor) -> tuple[dict[str, float], Tensor]:
        at = at.detach().requires_grad_()
        terms = losses(at)
        gradients = [
            torch.autograd.grad(term, at, retain_graph=True)[0] * weights[name]
            for name, term in terms.items()
        ]
        return {name: term.item() for name, term in terms.items()}, _common_direction(torch.stack(gradients))

    values, direction = evaluate(patterns)
    history = [values]
    for _ in range(steps):
        trial = normalize(patterns - rate * direction)
        trial_values, trial_direction = evaluate(trial)
        gain = sum(weights[name] * (values[name] - value) for name, value in trial_values.items())
        if gain > 0 and all(value <= history[0][name] + ROUNDING for name, value in trial_values.items()):
            patterns, values, direction = trial, trial_values, trial_direction
        else:
            rate /= 2
        history.append(values)
    return patterns, {name: torch.tensor([values[name] for values in history]) for name in values}


def _common_direction(gradients: Tensor) -> Tensor:
    """The direction [c, d] nearest to the sum of gradients [t, c, d] along which every one of them descends.

    This is a projection onto t half-spaces, solved by coordinate ascent on its dual (Hildreth's method).
    """
    flat = gradients.flatten(1)
    gram = (flat @ flat.T).tolist()
    mix = [1.0] * len(gram)
    for _ in range(SWEEPS):
        for term, row in enumerate(gram):
            if row[term] > 1e-20:
                descent = sum(share * product for share, product in zip(mix, row, strict=True)) / row[term]
                mix[term] = max(1.0, mix[term] + SHARE - descent)
    return (flat.new_tensor(mix) @ flat).view_as(gradients[0])
