"""What cross-validation says about the teaching material: odd shots and classes that look alike."""

from collections import Counter
from collections.abc import Sequence

from gmie_core.method.state import State
from gmie_core.method.validation import CrossValidation


def find_outliers(state: State, validation: CrossValidation) -> list[int]:
    """The rows of shots that look unlike their class, worst first."""
    gap = validation.rival_similarity - validation.own_similarity
    rows = (validation.scored & (gap > 0.2)).nonzero()[:, 0]
    return rows[gap[rows].argsort(descending=True)].tolist()


def find_lookalikes(
    state: State, validation: CrossValidation, class_ids: Sequence[int]
) -> list[tuple[int, int]]:
    """Pairs of one of `class_ids` and another class that it is confusable with."""
    wrong = validation.scored & (validation.predicted != validation.labels)
    pairs = zip(validation.labels[wrong].tolist(), validation.predicted[wrong].tolist(), strict=True)
    wanted = set(class_ids)
    mixed = Counter(tuple(sorted(pair)) for pair in pairs)
    return [(a, b) if a in wanted else (b, a) for (a, b), n in mixed.items() if n > 1 and wanted & {a, b}]
