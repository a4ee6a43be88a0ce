"""Works out from a job's plan which images the new version learns and is tested on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gmie_service.registry.plans import Place, Plan
from gmie_service.registry.training_set import TrainingSet


@dataclass(frozen=True)
class Selection:
    parent: TrainingSet
    ledger: TrainingSet
    #: Image id to class id, for the classes of `ledger`.
    tests: dict[int, int]

    @cached_property
    def new_shots(self) -> dict[int, int]:
        """Those that the parent did not learn under the same class."""
        learned = self.parent.shots
        return {
            image: class_id for image, class_id in self.ledger.shots.items() if learned.get(image) != class_id
        }

    @property
    def only_adds(self) -> bool:
        return len(self.ledger.shots) - len(self.new_shots) == len(self.parent.shots)

    @cached_property
    def old_classes(self) -> frozenset[int]:
        return self.parent.class_ids & self.ledger.class_ids


def select_images(plan: Plan, stored: Mapping[int, Place], parent: TrainingSet) -> Selection:
    """`stored` is where each image is before the plan, oldest first.

    Of the parent's shots, the version keeps those that still exist, under the class that they have now.
    After a rollback that leaves out what was deleted since, and what was taught since stays unused.
    """
    places = _after(plan, stored)
    asked_images, asked_classes = set(plan.learn_images), set(plan.learn_classes)
    shots, tests, negatives = {}, {}, set()
    for image, (class_id, role) in places.items():
        if class_id is None:
            negatives.add(image)
        elif role == "test":
            tests[image] = class_id
        elif (
            (image in parent.shots and class_id in parent.class_ids)
            or image in asked_images
            or class_id in asked_classes
        ):
            shots[image] = class_id
    ledger = TrainingSet(shots, frozenset(negatives))
    return Selection(
        parent, ledger, {image: label for image, label in tests.items() if label in ledger.class_ids}
    )


def _after(plan: Plan, stored: Mapping[int, Place]) -> Mapping[int, Place]:
    if plan.trial:
        return {**stored, **{image: place for image, (place, _) in plan.trial.images.items()}}
    if not plan.mends:
        return stored
    gone = {*plan.delete_images, *plan.delete_classes}
    places = {}
    for image, place in stored.items():
        class_id, role = plan.moves.get(image, place)
        if image not in gone and class_id not in gone:
            places[image] = Place(None if class_id is None else plan.merges.get(class_id, class_id), role)
    return places
