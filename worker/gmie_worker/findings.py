"""What a person should know about a new version: odd shots, look-alikes and lost accuracy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from gmie_core.method import CrossValidation, State, find_lookalikes, find_outliers
from gmie_service.registry.plans import Finding
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.evaluation import Result, Sample
from gmie_worker.selection import Selection

MAX_OF_A_KIND = 20
#: A class is named when it loses this share of its images.
NOTABLE_LOSS = 0.1
ON = {"holdout": "on test images", "cross_validation": "estimated from the shots"}


def outliers(
    selection: Selection,
    sample: Sample,
    state: State,
    validation: CrossValidation,
    names: Mapping[int, str],
    vectors: EmbeddingCache,
) -> Iterator[Finding]:
    validated = list(sample.folds)
    new_rows = (row for row in find_outliers(state, validation) if validated[row] in selection.new_shots)
    rows = {validated[row]: row for row in islice(new_rows, MAX_OF_A_KIND)}
    files = vectors.files(rows) if rows else {}
    for image, row in rows.items():
        own, answer = selection.new_shots[image], int(validation.predicted[row])
        class_ids = list(dict.fromkeys([own, answer]))
        rather = "" if answer == own else f", and more like '{names[answer]}'"
        yield Finding(
            kind="outlier",
            message=f"'{files[image].filename}' looks unlike the other shots of '{names[own]}'{rather}. "
            "Move or delete it if it is a mistake.",
            class_ids=class_ids,
            image_id=image,
        )


def lookalikes(
    selection: Selection, state: State, validation: CrossValidation, names: Mapping[int, str]
) -> Iterator[Finding]:
    taught = list(dict.fromkeys(selection.new_shots.values()))
    pairs = {frozenset(pair): pair for pair in find_lookalikes(state, validation, taught)}
    for new, other in islice(pairs.values(), MAX_OF_A_KIND):
        yield Finding(
            kind="lookalike",
            message=f"'{names[new]}' is easily confused with '{names[other]}'. "
            "Add photos that show the difference, or merge them.",
            class_ids=[new, other],
        )


def losses(selection: Selection, result: Result, names: Mapping[int, str]) -> Iterator[Finding]:
    """Old classes that lost accuracy. One image that strays to another old class is noise, and not named."""
    before, after = result.comparison.before, result.comparison.after
    total = Counter(after.actual.tolist())
    had, has = Counter(before.actual[before.correct].tolist()), Counter(after.actual[after.correct].tolist())
    lost = after[before.correct & ~after.correct]
    takers: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for actual, predicted in zip(lost.actual.tolist(), lost.predicted.tolist(), strict=True):
        takers[actual][predicted] += 1
    taught = set(selection.new_shots.values())
    shares = Counter({loser: (had[loser] - has[loser]) / total[loser] for loser in takers})
    notable = (
        loser
        for loser, share in shares.most_common()
        if share >= NOTABLE_LOSS and (had[loser] - has[loser] > 1 or taught & takers[loser].keys())
    )
    for loser in islice(notable, MAX_OF_A_KIND):
        [(taker, _)] = takers[loser].most_common(1)
        yield Finding(
            kind="accuracy_loss",
            message=f"'{names[loser]}' lost accuracy, from {had[loser] / total[loser]:.0%} to "
            f"{has[loser] / total[loser]:.0%} ({ON[result.kind]}), mostly to '{names[taker]}'.",
            class_ids=[loser, taker],
        )


def veto(result: Result, max_loss: float | None) -> Finding | None:
    """Why the version is not activated, if the old classes lost more than the project allows."""
    change = result.comparison.change
    if max_loss is None or change is None or -change <= max_loss:
        return None
    return Finding(
        kind="not_activated",
        message=f"Not activated: the old classes lose {-100 * change:.1f} points of accuracy "
        f"({ON[result.kind]}), and the project allows {100 * max_loss:.1f}. "
        "Activate the version to use it anyway.",
    )
