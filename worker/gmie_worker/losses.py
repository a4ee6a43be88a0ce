"""Tells what the old classes lost, and holds it against the project's limit."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from gmie_service.registry.names import quoted
from gmie_service.registry.plans import Finding
from gmie_worker.comparison import Comparison, Pair
from gmie_worker.job_inputs import JobInputs

MAX_NAMED = 10
#: A class is named when it loses this share of its images.
NOTABLE_LOSS = 0.1
#: Keeps rounding from deciding a loss that equals the limit.
SLACK = 1e-9


def warnings(inputs: JobInputs, comparison: Comparison) -> Iterator[Finding]:
    yield from islice(_losers(inputs, comparison.tests, "on test images"), MAX_NAMED)
    yield from islice(_losers(inputs, comparison.shots, "estimated from the shots"), MAX_NAMED)
    if comparison.unchecked:
        yield Finding(
            kind="unmeasured",
            message=f"Whether {_unchecked(inputs, comparison)} lost accuracy could not be checked. "
            "Add test images, or shots from another place or day.",
            class_ids=sorted(comparison.unchecked),
        )


def veto(inputs: JobInputs, comparison: Comparison) -> Finding | None:
    """Why the version is not activated, if the old classes lost more than the project allows, or may have."""
    limit, strictness = inputs.project.max_accuracy_loss, inputs.project.strictness
    change = comparison.served_change(strictness) or 0
    if limit is None or -(comparison.served_change(strictness, at_worst=True) or 0) <= limit + SLACK:
        return None
    reason = (
        f"the old classes lose {-100 * change:.1f} points of accuracy"
        if -change > limit + SLACK
        else f"the loss of {_unchecked(inputs, comparison)} could not be checked"
    )
    return Finding(
        kind="not_activated",
        message=f"Not activated: {reason}, and the project allows {100 * limit:.1f}. "
        "Activate the version to use it anyway.",
    )


def _unchecked(inputs: JobInputs, comparison: Comparison) -> str:
    return quoted([inputs.names[class_id] for class_id in sorted(comparison.unchecked)], MAX_NAMED)


def _losers(inputs: JobInputs, pair: Pair, evidence: str) -> Iterator[Finding]:
    """Worst first. One image that strays anywhere but to what was just taught is noise, and not named."""
    strictness, after = inputs.project.strictness, pair.after
    total = Counter(after.actual.tolist())
    had, has = (Counter(after.actual[each.named(strictness)].tolist()) for each in (pair.before, after))
    lost = after[pair.served_gains(strictness) < 0]
    taught = set(inputs.selection.new_shots.values())
    for loser in sorted(had, key=lambda each: (has[each] - had[each]) / total[each]):
        if had[loser] - has[loser] < NOTABLE_LOSS * total[loser] - SLACK:
            break
        own = lost[lost.actual == loser]
        answers = zip(own.predicted.tolist(), own.unknown(strictness).tolist(), strict=True)
        takers = Counter(None if unknown else predicted for predicted, unknown in answers)
        if had[loser] - has[loser] > 1 or taught & takers.keys() or (own.tolerance < 0).any():
            [(taker, _)] = takers.most_common(1)
            where = "mostly to unknown" if taker is None else f"mostly to '{inputs.names[taker]}'"
            yield Finding(
                kind="accuracy_loss",
                message=f"'{inputs.names[loser]}' lost accuracy, from {had[loser] / total[loser]:.0%} to "
                f"{has[loser] / total[loser]:.0%} ({evidence}), {where}.",
                class_ids=[loser] if taker is None else [loser, taker],
            )
