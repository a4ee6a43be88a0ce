"""What besides its weights decides a version's answers today."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from gmie_service.registry import classes, images
from gmie_service.registry.tables import Project, Version
from gmie_service.registry.training_set import TrainingSet


@dataclass(frozen=True)
class Serving:
    #: The classes that it answers with.
    class_ids: frozenset[int]
    #: Those that it learned, and that were deleted or merged since.
    deleted: frozenset[int]
    #: The images that it learned as negative examples, and that still are.
    negatives: list[int]
    strictness: float
    calibration: dict[str, Any] | None


def read(session: Session, project: Project, version: Version) -> Serving:
    learned = TrainingSet.from_bytes(version.training_set)
    labels = classes.labels(session, project.id)
    deleted = frozenset(class_id for class_id in learned.class_ids if labels[class_id].deleted)
    still_negative = images.with_role(session, project.id, "negative") if learned.negatives else {}
    return Serving(
        class_ids=learned.class_ids - deleted,
        deleted=deleted,
        negatives=sorted(learned.negatives & still_negative.keys()),
        strictness=project.strictness,
        calibration=version.manifest["calibration"],
    )
