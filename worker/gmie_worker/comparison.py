"""What a new version did to its parent's classes. Both answer the same images, each on its own backbone."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch.nn.functional import normalize

from gmie_core.method.held_out import HeldOut
from gmie_service.accuracy.figures import share
from gmie_service.accuracy.holdout import image_results
from gmie_service.registry.database import in_chunks
from gmie_service.registry.image_results import ImageResults
from gmie_worker.evaluation import Candidate, Sample, answer, estimate
from gmie_worker.job_inputs import JobInputs

#: Classes whose learned shots both versions answer, and those shots in all.
MAX_EXPOSED = 200
MAX_ASKED = 1000
#: The least share of their sampled shots that two estimates must have in common to be compared.
SHARED = 0.9


@dataclass(frozen=True)
class Pair:
    """The parent's answers and the new version's, for the same images in the same order."""

    before: ImageResults
    after: ImageResults

    @classmethod
    def none(cls) -> "Pair":
        return cls(ImageResults.none(), ImageResults.none())

    @classmethod
    def of(cls, before: ImageResults, after: ImageResults, merged: Mapping[int, int]) -> "Pair":
        """Those that count in both. A merged class's name is as right as that of the class which took it."""
        before, after = before[before.counted], after[after.counted]
        _, in_before, in_after = np.intersect1d(before.images, after.images, return_indices=True)
        before, after = before[in_before], after[in_after]
        predicted = np.array([merged.get(each, each) for each in before.predicted.tolist()], np.int64)
        return cls(replace(before, actual=after.actual, predicted=predicted, scenes=after.scenes), after)

    def __len__(self) -> int:
        return len(self.after)

    def __add__(self, other: "Pair") -> "Pair":
        return Pair(
            ImageResults.joined(self.before, other.before), ImageResults.joined(self.after, other.after)
        )

    def of_classes(self, class_ids: Collection[int]) -> "Pair":
        rows = np.isin(self.after.actual, np.fromiter(class_ids, np.int64))
        return Pair(self.before[rows], self.after[rows])

    @property
    def change(self) -> float | None:
        return share(self.after.correct.astype(int) - self.before.correct)

    def served_gains(self, strictness: float) -> np.ndarray:
        """1 where `label` has become right, -1 where it has become wrong, else 0."""
        return self.after.named(strictness).astype(int) - self.before.named(strictness)

    def served_changes(self, strictness: float) -> dict[int, float]:
        """By class id."""
        class_ids, rows, sizes = np.unique(self.after.actual, return_inverse=True, return_counts=True)
        changes = np.bincount(rows, self.served_gains(strictness)) / sizes
        return dict(zip(class_ids.tolist(), changes.tolist(), strict=True))


@dataclass(frozen=True)
class Comparison:
    #: The parent's classes that the new version has too, under their present ids.
    old_classes: frozenset[int] = frozenset()
    #: Those that may have lost any amount: they have no evidence, or none that can be trusted.
    unchecked: frozenset[int] = frozenset()
    tests: Pair = field(default_factory=Pair.none)
    held_out_shots: Pair = field(default_factory=Pair.none)
    #: The evidence for the classes that have no test images: their shots, held out or as they were learned.
    shots: Pair = field(default_factory=Pair.none)

    def served_change(self, strictness: float, *, at_worst: bool = False) -> float | None:
        """On the test images or over all old classes, whichever is lower, so that neither hides a loss.

        `at_worst` takes the unchecked classes to have lost everything.
        """
        on_tests = share(self.tests.served_gains(strictness))
        lost = dict.fromkeys(self.unchecked if at_worst else (), -1.0)
        if not len(self.shots) and not lost:
            return on_tests
        changes = (self.tests + self.shots).served_changes(strictness) | lost
        overall = sum(changes.values()) / len(self.old_classes)
        return overall if on_tests is None else min(overall, on_tests)


def old_classes(inputs: JobInputs) -> frozenset[int]:
    answered = inputs.serving.class_ids if inputs.serving else ()
    return inputs.selection.training_set.class_ids & {inputs.merged.get(each, each) for each in answered}


def compare(
    inputs: JobInputs,
    parent: Candidate,
    new: Candidate,
    sample: Sample,
    tested: ImageResults,
    estimated: ImageResults,
    threads: int,
) -> Comparison:
    """`tested` and `estimated` are the new version's results."""
    selection, merged, learned = inputs.selection, inputs.merged, inputs.selection.parent.shots
    old, strictness = old_classes(inputs), new.serving.strictness
    unseen = {image: own for image, own in selection.tests.items() if own in old and image not in learned}
    tests = Pair.of(_results(parent, unseen, *answer(unseen, [parent], threads)), tested, merged)

    #: The shots that both versions learned as the same class, under its present id.
    kept = {
        image: own
        for image, own in selection.training_set.shots.items()
        if (was := learned.get(image, -1)) in parent.serving.class_ids and merged.get(was, was) == own
    }
    sampled = {image: learned[image] for image in sample.shots if image in kept}
    before = inputs.parent_estimate
    if not sampled:
        before = ImageResults.none()
    elif not _still_holds(inputs, parent, estimated[np.isin(estimated.images, list(sampled))]):
        part = sample.part(sampled)
        before = estimate(part, parent.validate(part, threads), parent.head.calibration)
    held_out = Pair.of(before, estimated, merged)

    untested = old.difference(tests.after.actual.tolist())
    asked = _a_few_each(kept, _most_exposed(inputs, new, untested))
    earlier, answers = answer(asked, [parent, new], threads)
    as_learned = Pair.of(_results(parent, asked, earlier), _results(new, asked, answers), merged)
    # Learned shots show only a great loss, but they also show one that the closed form does not have.
    estimates, changes = held_out.served_changes(strictness), as_learned.served_changes(strictness)
    by_learned = {
        each for each, change in changes.items() if each not in estimates or change < min(estimates[each], 0)
    }
    shots = as_learned.of_classes(by_learned) + held_out.of_classes(untested - by_learned)
    unchecked = untested.difference(estimates)
    if not inputs.plan.changes_features:
        unchecked &= _at_risk(inputs, new, answers) | untested.difference(kept.values())
        unchecked |= {each for each in _with_new_twin(old, new, answers) if estimates.get(each, -1) >= 0}
    return Comparison(old, unchecked, tests, held_out, shots)


def _most_exposed(inputs: JobInputs, new: Candidate, class_ids: frozenset[int]) -> frozenset[int]:
    """Of very many classes, those nearest to what the job brought: the ones that it can take photos from."""
    selection = inputs.selection
    if len(class_ids) <= MAX_EXPOSED:
        return class_ids
    brought = [*selection.new_shots, *selection.training_set.negatives - selection.parent.negatives]
    ids, statistics = torch.tensor(sorted(class_ids)), new.state.statistics
    means, nearness = normalize(statistics.means[statistics.rows(ids)]), torch.full((len(ids),), -1.0)
    for chunk in in_chunks(brought, 500):
        nearness = nearness.maximum((means @ normalize(new.embeddings.stack(chunk)).T).amax(1))
    return frozenset(ids[nearness.topk(MAX_EXPOSED).indices].tolist())


def _a_few_each(shots: Mapping[int, int], class_ids: frozenset[int]) -> dict[int, int]:
    """The oldest shots of these classes."""
    most, chosen = MAX_ASKED // max(len(class_ids), 1), {}
    taken: Counter[int] = Counter()
    for image, own in shots.items():
        if own in class_ids and taken[own] < most:
            chosen[image] = own
            taken[own] += 1
    return chosen


def _still_holds(inputs: JobInputs, parent: Candidate, old_shots: ImageResults) -> bool:
    """Whether the parent's stored estimate is what running it again on these shots would give.

    A sample of the shots shifts a little with each new class. The part that the two versions share will do.
    """
    stored, selection = inputs.parent_estimate, inputs.selection
    _, in_stored, in_old = np.intersect1d(stored.images, old_shots.images, return_indices=True)
    is_sample = len(old_shots) < len(selection.parent.shots)
    return (
        selection.only_adds
        and not parent.serving.deleted
        and len(parent.serving.negatives) == len(selection.parent.negatives)
        and not np.isnan(stored.tolerance).any()
        and len(in_old) >= (SHARED if is_sample else 1) * max(len(stored), len(old_shots))
        and np.array_equal(stored.scenes[in_stored], old_shots.scenes[in_old])
    )


def _results(candidate: Candidate, images: Mapping[int, int], held: HeldOut) -> ImageResults:
    rows = torch.arange(len(images))
    return image_results(images, held, candidate.head.calibration, rows, torch.ones_like(rows).bool())


def _at_risk(inputs: JobInputs, new: Candidate, shots: HeldOut) -> set[int]:
    """A learned shot stays right, even if its class has lost most other photos to something new and near."""
    selection, threshold = inputs.selection, new.head.calibration.threshold
    taught = torch.tensor(list(set(selection.new_shots.values())), dtype=torch.int64)
    near = torch.isin(shots.rival, taught) & (shots.rival_similarity >= threshold)
    if selection.training_set.negatives - selection.parent.negatives:
        near |= shots.negative_similarity >= threshold
    return set(shots.labels[near].tolist())


def _with_new_twin(old: frozenset[int], new: Candidate, shots: HeldOut) -> set[int]:
    """The classes most of whose shots fit a new class as well as its own photos usually do.

    Their photos go to either class by chance, so a few held-out shots can all stay right by luck.
    """
    is_new = ~torch.isin(shots.rival, torch.tensor(list(old), dtype=torch.int64))
    fits = is_new & (shots.rival_similarity >= new.head.calibration.typical_similarity)
    asked = Counter(shots.labels.tolist())
    return {each for each, count in Counter(shots.labels[fits].tolist()).items() if 2 * count > asked[each]}
