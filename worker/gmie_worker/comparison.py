"""What a new version did to its parent's classes. Both answer the same images, each on its own backbone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch

from gmie_core.method.held_out import HeldOut
from gmie_service.accuracy.figures import share
from gmie_service.accuracy.holdout import image_results
from gmie_service.registry.image_results import ImageResults
from gmie_worker.evaluation import Candidate, Sample, estimate
from gmie_worker.job_inputs import JobInputs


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
    tests: Pair
    held_out_shots: Pair
    #: The evidence for the classes that have no test images: their shots, held out or as they were learned.
    shots: Pair
    #: The classes that have only learned shots to show, and may have lost any amount.
    unchecked: list[int]
    strictness: float

    @classmethod
    def none(cls) -> "Comparison":
        return cls(Pair.none(), Pair.none(), Pair.none(), [], 0)

    def served_change(self, *, at_worst: bool = False) -> float | None:
        """On the test images or over all old classes, whichever is lower, so that neither hides a loss.

        `at_worst` takes the unchecked classes to have lost everything.
        """
        on_tests = share(self.tests.served_gains(self.strictness))
        if not len(self.shots):
            return on_tests
        changes = (self.tests + self.shots).served_changes(self.strictness)
        overall = fmean((changes | dict.fromkeys(self.unchecked if at_worst else (), -1.0)).values())
        return overall if on_tests is None else min(overall, on_tests)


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
    #: Each class that the parent answers with, and the class that it is now.
    old = {class_id: merged.get(class_id, class_id) for class_id in parent.serving.class_ids}
    old_classes = set(old.values())

    unseen = {i: label for i, label in selection.tests.items() if label in old_classes and i not in learned}
    tests = Pair.of(_results(parent, unseen, parent.answer(unseen)), tested, merged)

    kept = {i: learned[i] for i, label in sample.shots.items() if old.get(learned.get(i, -1)) == label}
    before = inputs.parent_estimate
    if not kept:
        before = ImageResults.none()
    elif not _still_holds(inputs, parent, estimated[np.isin(estimated.images, list(kept))]):
        part = sample.part(kept)
        before = estimate(part, parent.validate(part, threads), parent.head.calibration)
    held_out = Pair.of(before, estimated, merged)

    with_tests, strictness = set(tests.after.actual.tolist()), new.serving.strictness
    rest = {i: sample.shots[i] for i in kept if sample.shots[i] not in with_tests}
    answers = new.answer(rest)
    as_learned = Pair.of(_results(parent, rest, parent.answer(rest)), _results(new, rest, answers), merged)
    # Learned shots show only a great loss, but they also show one that the closed form does not have.
    estimates, changes = held_out.served_changes(strictness), as_learned.served_changes(strictness)
    by_learned = {
        each for each, change in changes.items() if each not in estimates or change < min(estimates[each], 0)
    }
    shots = as_learned.of_classes(by_learned) + held_out.of_classes(changes.keys() - by_learned)
    unchecked = [each for each in _at_risk(inputs, new, answers) if each not in estimates]
    return Comparison(tests, held_out, shots, unchecked, strictness)


def _still_holds(inputs: JobInputs, parent: Candidate, old_shots: ImageResults) -> bool:
    """Whether the parent's stored estimate is what running it again on these shots would give."""
    stored, selection = inputs.parent_estimate, inputs.selection
    return (
        selection.only_adds
        and not parent.serving.deleted
        and len(parent.serving.negatives) == len(selection.parent.negatives)
        and not np.isnan(stored.tolerance).any()
        and np.array_equal(stored.images, old_shots.images)
        and np.array_equal(stored.scenes, old_shots.scenes)
    )


def _results(candidate: Candidate, images: Mapping[int, int], held: HeldOut) -> ImageResults:
    rows = torch.arange(len(images))
    return image_results(images, held, candidate.head.calibration, rows, torch.ones_like(rows).bool())


def _at_risk(inputs: JobInputs, new: Candidate, shots: HeldOut) -> list[int]:
    """A learned shot stays right, even if its class has lost most other photos to something new and near."""
    selection, threshold = inputs.selection, new.head.calibration.threshold
    taught = torch.tensor(list(set(selection.new_shots.values())), dtype=torch.int64)
    near = torch.isin(shots.rival, taught) & (shots.rival_similarity >= threshold)
    if selection.training_set.negatives - selection.parent.negatives:
        near |= shots.negative_similarity >= threshold
    return shots.labels[near | inputs.plan.changes_features].unique().tolist()
