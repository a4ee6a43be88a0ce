"""Gradient descent on a weighted sum of losses that lets none of them rise.

The closed-form patterns start close to the minimum of every term, where plain SGD on the sum mostly trades
one term for another.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

SHARE = 0.5  # of the descent that it would have alone, which each term is promised
SWEEPS = 8
ATTEMPTS = 2  # at each step
NEGLIGIBLE = 1e-5  # a loss below this is rounding, and may move either way


def descend(
    losses: Callable[[Tensor], dict[str, Tensor]],
    weights: dict[str, float],
    start: Tensor,
    steps: int,
    rate: float,
) -> tuple[Tensor, dict[str, list[float]]]:
    """Move unit patterns [c, d] downhill. Returns them, and each loss at the start and after every step.

    A step must lower the sum and leave no loss above its start. If it does not, it is tried again, shorter
    and with more weight on the losses that rose.
    """
    patterns = start.detach().requires_grad_()
    terms = losses(patterns)
    history = {name: [term.item()] for name, term in terms.items()}
    weights = {name: weights[name] for name in terms}
    for _ in range(steps):
        gradients = [torch.autograd.grad(term, patterns, retain_graph=True)[0] for term in terms.values()]
        for _ in range(ATTEMPTS):
            weighted = [
                weight * gradient for weight, gradient in zip(weights.values(), gradients, strict=True)
            ]
            trial = normalize(patterns.detach() - rate * _common_direction(torch.stack(weighted)))
            trial_terms = losses(trial.requires_grad_())
            values = {name: term.item() for name, term in trial_terms.items()}
            risen = [name for name, value in values.items() if value > max(history[name][0], NEGLIGIBLE)]
            if not risen and sum(weights[name] * (values[name] - history[name][-1]) for name in values) < 0:
                patterns, terms = trial, trial_terms
                break
            rate /= 4
            for name in risen:
                weights[name] *= 3
        for name, term in terms.items():
            history[name].append(term.item())
    return patterns.detach(), history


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
