"""What is wrong with the teaching material: shots that are out of place, and classes that look alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from gmie_core.method.similarity import cohesion, standardise
from gmie_core.method.state import State
from gmie_core.method.validation import CrossValidation

MIN_SHOTS = 3  # of two shots that disagree, either may be the wrong one
UNLIKE = 0.7  # of the usual similarity
FARTHER = 1.7  # times the usual distance
OUTSCORED = 0.3  # of the class's usual score

ALIKE = 0.8  # correlation between two classes' true means
MIXED_UP = 0.2  # of two classes' shots taken for each other
LOOKALIKES = 2  # named for one class, at most


def find_outliers(state: State, validation: CrossValidation) -> list[int]:
    """The rows of shots that look unlike their class, worst first.

    Such a shot is far less similar to its class than shots usually are, or it is at home in another class,
    which clearly outscores its own.
    """
    rows = validation.scored.nonzero()[:, 0]
    classes = state.statistics.rows(validation.labels[rows])
    enough = classes.bincount()[classes] >= MIN_SHOTS
    rows, classes = rows[enough], classes[enough]
    if not len(rows):
        return []
    own, score = validation.own_similarity[rows], validation.own_score[rows]
    usual, low = _class_medians(own, classes), own.quantile(0.25)
    unlike = (own < UNLIKE * usual.minimum(low)) & (1 - own > FARTHER * (1 - usual))
    lead = validation.rival_scores[rows, 0] - score
    outscored = lead > OUTSCORED * _class_medians(score, classes).clamp_min(low / 2)
    rival = validation.rival_similarity[rows]
    odd = unlike | (outscored & (rival > 0.9 * low) & (own < usual))
    severity = usual.maximum(rival) - own
    return rows[odd][severity[odd].argsort(descending=True, stable=True)].tolist()


def find_lookalikes(
    state: State, validation: CrossValidation, class_ids: Sequence[int]
) -> list[tuple[int, int]]:
    """Pairs of one of `class_ids` and a class that it is confusable with. Each pair appears once.

    Shots from one burst are told apart by their backgrounds, so mix-ups in cross-validation are not the
    only evidence: classes whose means nearly coincide count too.
    """
    ids = state.class_ids.tolist()
    own, _ = cohesion(state.statistics)
    reliability = (own / (own + (1 - own) / state.counts)).sqrt()
    means = standardise(state.statistics.means) / reliability[:, None]
    mixed_up = _mixed_up(validation)
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    rows = state.statistics.rows(torch.tensor(list(class_ids), dtype=torch.int64))
    for block in rows[rows >= 0].split(256):
        likeness, nearest = (
            (means[block] @ means.T).scatter_(1, block[:, None], -1).topk(min(LOOKALIKES, len(ids)))
        )
        for row, values, others in zip(block.tolist(), likeness.tolist(), nearest.tolist(), strict=True):
            alike = [ids[other] for value, other in zip(values, others, strict=True) if value > ALIKE]
            for other in list(dict.fromkeys(mixed_up[ids[row]] + alike))[:LOOKALIKES]:
                pairs.setdefault(frozenset((ids[row], other)), (ids[row], other))
    return list(pairs.values())


def _mixed_up(validation: CrossValidation) -> defaultdict[int, list[int]]:
    """For each class id, the classes that it was often taken for or that were taken for it, worst first."""
    labels = validation.labels[validation.scored].tolist()
    predicted = validation.predicted[validation.scored].tolist()
    shots = Counter(labels)
    rates: defaultdict[tuple[int, int], float] = defaultdict(float)
    errors = Counter(pair for pair in zip(labels, predicted, strict=True) if pair[0] != pair[1])
    for (label, taken_for), count in errors.items():
        if count + errors[taken_for, label] > 1:
            rates[min(label, taken_for), max(label, taken_for)] += count / shots[label] / 2
    mixed_up = defaultdict(list)
    for (first, second), rate in sorted(rates.items(), key=lambda item: -item[1]):
        if rate >= MIXED_UP:
            mixed_up[first].append(second)
            mixed_up[second].append(first)
    return mixed_up


def _class_medians(values: Tensor, classes: Tensor) -> Tensor:
    """For each of the values [n], the upper median of those of its class [n]."""
    by_value = values.argsort()
    order = by_value[classes[by_value].argsort(stable=True)]
    sizes = classes.bincount()
    return values[order[(sizes.cumsum(0) - sizes + sizes // 2)[classes]]]
