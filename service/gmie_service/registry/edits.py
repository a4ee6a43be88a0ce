"""Restoring, moving, merging and deleting: asked for here, and carried out with the job's version."""

from collections.abc import Collection

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, InvalidError
from gmie_service.registry import classes, garbage, images, jobs
from gmie_service.registry.database import Database
from gmie_service.registry.plans import Place, Plan
from gmie_service.registry.submissions import Submission, Work, submit
from gmie_service.registry.tables import Class, Image, Job, Project


def refuse_if_doomed(doomed: Collection[int], wanted: Class) -> None:
    if wanted.id in doomed:
        raise ConflictError(
            f"The class '{wanted.name}' is being deleted or merged. Wait for that job to end."
        )


def _lasting_class(session: Session, project: Project, class_id: str) -> Class:
    found = classes.get(session, project, class_id)
    refuse_if_doomed(jobs.doomed(session, project.id), found)
    return found


def _lasting_image(session: Session, project: Project, image_id: str) -> Image:
    image = images.get(session, project, image_id)
    if jobs.doomed(session, project.id) & {image.id, image.class_id}:
        raise ConflictError(
            f"The image '{image.filename}' is being deleted or moved. Wait for that job to end."
        )
    return image


def _class_ids(*ids: int | None) -> list[int]:
    return [each for each in dict.fromkeys(ids) if each is not None]


def restore_class(database: Database, submission: Submission, class_id: str) -> Job:
    def prepare(session: Session, project: Project) -> Work:
        restored = _lasting_class(session, project, class_id)
        if not images.with_role(session, project.id, "shot", [restored.id]):
            raise ConflictError(f"The class '{restored.name}' has no shots to learn from. Add photos to it.")
        return Work("restore", Plan(learn_classes=[restored.id]), [restored.id])

    return submit(database, submission, ["restore", class_id], prepare)


def delete_class(database: Database, submission: Submission, class_id: str) -> Job:
    def prepare(session: Session, project: Project) -> Work:
        deleted = _lasting_class(session, project, class_id)
        return Work("delete", Plan(delete_classes=[deleted.id]), [deleted.id])

    return submit(database, submission, ["delete class", class_id], prepare)


def merge_classes(database: Database, submission: Submission, class_id: str, into: str) -> Job:
    def prepare(session: Session, project: Project) -> Work:
        source, target = _lasting_class(session, project, class_id), _lasting_class(session, project, into)
        if source is target:
            raise InvalidError(f"The class '{source.name}' cannot be merged into itself.")
        return Work("merge", Plan(merges={source.id: target.id}, learn_classes=[target.id]), [target.id])

    return submit(database, submission, ["merge", class_id, into], prepare)


def delete_image(database: Database, submission: Submission, image_id: str) -> Job:
    def prepare(session: Session, project: Project) -> Work:
        image = _lasting_image(session, project, image_id)
        return Work("delete", Plan(delete_images=[image.id]), _class_ids(image.class_id))

    return submit(database, submission, ["delete image", image_id], prepare)


def move_image(
    database: Database, submission: Submission, image_id: str, class_id: str | None, role: str | None
) -> Job:
    def prepare(session: Session, project: Project) -> Work:
        image = _lasting_image(session, project, image_id)
        if class_id is None and role is None:
            raise InvalidError("Give the `class_id` or the `role` to move the image to.")
        if role == "negative":
            if class_id is not None:
                raise InvalidError("A negative example has no class. Leave `class_id` out.")
            place = Place(None, role)
        else:
            target = image.class_id if class_id is None else _lasting_class(session, project, class_id).id
            if target is None:
                raise InvalidError("The image is a negative example. Give the `class_id` to move it to.")
            place = Place(target, role or ("test" if image.role == "test" else "shot"))
        plan = Plan(moves={image.id: place}, learn_images=[image.id])
        return Work("move", plan, _class_ids(place.class_id, image.class_id))

    return submit(database, submission, ["move", image_id, class_id, role], prepare)


def apply_edits(session: Session, project: Project, plan: Plan) -> None:
    for image_id, place in plan.moves.items():
        session.execute(update(Image).filter_by(id=image_id).values(place._asdict()))
    for source, target in plan.merges.items():
        session.execute(update(Image).filter_by(class_id=source).values(class_id=target))
    erased = Image.id.in_(plan.delete_images) | Image.class_id.in_(plan.delete_classes)
    garbage.discard(session, session.scalars(select(Image.blob_key).where(erased)).all())
    session.execute(delete(Image).where(erased))
    session.execute(update(Class).where(Class.id.in_(plan.retired_classes)).values(name_key=None))
    project.revision += 1
