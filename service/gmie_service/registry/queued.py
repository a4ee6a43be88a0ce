"""What a project's unfinished jobs are going to change."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import public_id
from gmie_service.registry.jobs import UNFINISHED
from gmie_service.registry.plans import Place, Plan
from gmie_service.registry.tables import Class, Job


def _unfinished(project_id: str, column: Any) -> Select[Any]:
    return select(column).where(Job.project_id == project_id, Job.status.in_(UNFINISHED), ~Job.dry_run)


def unfinished_among(session: Session, job_ids: Sequence[str]) -> set[str]:
    query = select(Job.id).where(Job.status.in_(UNFINISHED))
    return {each for chunk in in_chunks(job_ids) for each in session.scalars(query.where(Job.id.in_(chunk)))}


def awaited_classes(session: Session, project_id: str) -> set[int]:
    return {class_id for ids in session.scalars(_unfinished(project_id, Job.class_ids)) for class_id in ids}


class QueuedEdits:
    """The moves, merges and deletes that a new job would come after."""

    def __init__(self, session: Session, project_id: str) -> None:
        query = _unfinished(project_id, Job.plan).where(Job.kind.in_(("delete", "merge", "move")))
        self._plans = [Plan.model_validate(plan) for plan in session.scalars(query.order_by(Job.position))]
        self._going = {each for plan in self._plans for each in (*plan.retired_classes, *plan.delete_images)}

    def place_of(self, image_id: int, place: Place) -> Place:
        """Where the image that is in `place` now will be after the moves."""
        for plan in self._plans:
            if image_id in plan.moves:
                place = plan.moves[image_id].applied_to(place)
        return place

    def refuse_class_that_goes(self, wanted: Class) -> None:
        if wanted.id in self._going:
            raise ConflictError(
                f"The class '{wanted.name}' is being deleted or merged. Wait for that job to end.",
                code="being_removed",
                class_id=public_id(wanted.id),
            )

    def refuse_image_that_goes(self, image_id: int, place: Place, filename: str) -> None:
        if self._going & {image_id, self.place_of(image_id, place).class_id}:
            raise ConflictError(
                f"'{filename}' is being deleted or moved. Wait for that job to end.",
                code="being_removed",
                image_id=public_id(image_id),
            )
