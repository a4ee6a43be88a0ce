"""Works out from a job's plan which images the new version learns and is tested on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gmie_core.method import wants_crops
from gmie_core.method.corrections import MOST_AT_ONCE
from gmie_service.registry.plans import Place, Plan
from gmie_service.registry.training_set import TrainingSet


@dataclass(frozen=True)
class Selection:
    parent: TrainingSet
    training_set: TrainingSet
    #: Image id to class id, for the classes of `training_set`.
    tests: dict[int, int]
    #: The parent's classes that lost all its shots, and are kept by others that were stored but unused.
    refilled: frozenset[int] = frozenset()

    @cached_property
    def new_shots(self) -> dict[int, int]:
        """Those that the parent did not learn under the same class."""
        learned = self.parent.shots
        return {
            image: class_id
            for image, class_id in self.training_set.shots.items()
            if learned.get(image) != class_id
        }

    @property
    def only_adds(self) -> bool:
        return len(self.training_set.shots) - len(self.new_shots) == len(self.parent.shots)

    @cached_property
    def old_classes(self) -> frozenset[int]:
        return self.parent.class_ids & self.training_set.class_ids


def select_images(
    plan: Plan,
    places: Mapping[int, Place],
    parent: TrainingSet,
    merged: Mapping[int, int],
    texts: Mapping[int, int],
) -> Selection:
    """`places` is where each image is after the plan, oldest first, and `merged` where merged classes went.

    The version learns what the job asks for, and what the parent learned that still exists, under the class
    that it has now. So after a rollback, what was deleted since is gone, and what was taught since is unused.
    """
    asked_images, asked_classes = set(plan.learn_images), set(plan.learn_classes)
    inherited = {merged.get(class_id, class_id) for class_id in parent.class_ids}
    stored_shots, tests, negatives = {}, {}, set()
    for image, (class_id, role) in places.items():
        if class_id is None:
            if image in parent.negatives or image in asked_images:
                negatives.add(image)
        elif role == "test":
            tests[image] = class_id
        else:
            stored_shots[image] = class_id
    shots = {
        image: class_id
        for image, class_id in stored_shots.items()
        if (image in parent.shots and class_id in inherited)
        or image in asked_images
        or class_id in asked_classes
    }
    counts = Counter(shots.values())
    if refilled := parent.class_ids.difference(counts).intersection(stored_shots.values()):
        shots = {image: id_ for image, id_ in stored_shots.items() if image in shots or id_ in refilled}
        counts = Counter(shots.values())
    # A change of backbone or region embeds every shot anew, so it also decides anew which get crops.
    fresh = shots.keys() if plan.changes_features else shots.keys() - parent.shots.keys()
    cropped = {image for image in fresh if wants_crops(counts[shots[image]], len(fresh))}
    brought = asked_images & shots.keys()
    corrected = {image for image in brought if shots[image] in inherited and len(brought) <= MOST_AT_ONCE}
    return Selection(
        parent,
        TrainingSet(
            shots,
            frozenset(negatives),
            frozenset(cropped | (parent.cropped & shots.keys())),
            {class_id: texts[class_id] for class_id in sorted(counts)},
            frozenset(corrected | (parent.corrected & shots.keys())),
        ),
        {image: class_id for image, class_id in tests.items() if class_id in counts},
        refilled,
    )


def places_after(plan: Plan, stored: Mapping[int, Place]) -> Mapping[int, Place]:
    """Where each image will be once the plan's moves, merges and deletes are carried out."""
    if not plan.has_edits:
        return stored
    gone = {*plan.delete_images, *plan.delete_classes}
    places = {}
    for image, place in stored.items():
        class_id, role = plan.moves[image].applied_to(place) if image in plan.moves else place
        if image not in gone and class_id not in gone:
            places[image] = Place(None if class_id is None else plan.merges.get(class_id, class_id), role)
    return places
