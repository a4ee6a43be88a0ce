"""Restoring, moving, merging and deleting: asked for here, and carried out with the job's version."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, InvalidError
from gmie_service.registry import classes, counts, erasure, garbage, images
from gmie_service.registry.database import Database
from gmie_service.registry.names import counted, quoted
from gmie_service.registry.plans import Move, Place, Plan
from gmie_service.registry.queued import QueuedEdits
from gmie_service.registry.submissions import Queue, Submission, open_queue
from gmie_service.registry.tables import Class, Image, Job, Project
from gmie_service.registry.training_set import TrainingSet

ROLE_NAMES = {"shot": "the shots", "test": "the test images", "negative": "the negative examples"}


def restore_class(database: Database, submission: Submission, class_id: str) -> Job:
    with open_queue(database, submission, ["restore", class_id]) as queue:
        if queue.earlier:
            return queue.earlier
        restored = _lasting_class(queue, class_id)
        if not restored.shots:
            raise ConflictError(f"The class '{restored.name}' has no shots to learn from. Add photos to it.")
        plan = Plan(learn_classes=[restored.id])
        return queue.add("restore", plan, summary=f"Restore '{restored.name}'", class_ids=[restored.id])


def delete_class(database: Database, submission: Submission, class_id: str) -> Job:
    with open_queue(database, submission, ["delete class", class_id]) as queue:
        if queue.earlier:
            return queue.earlier
        deleted = _lasting_class(queue, class_id)
        summary = f"Delete the class '{deleted.name}'"
        return queue.add("delete", Plan(delete_classes=[deleted.id]), summary=summary, class_ids=[deleted.id])


def merge_classes(database: Database, submission: Submission, class_id: str, into: str) -> Job:
    with open_queue(database, submission, ["merge", class_id, into]) as queue:
        if queue.earlier:
            return queue.earlier
        source, target = _lasting_class(queue, class_id), _lasting_class(queue, into)
        if source is target:
            raise InvalidError(f"The class '{source.name}' cannot be merged into itself.")
        summary = f"Merge '{source.name}' into '{target.name}'"
        return queue.add("merge", Plan(merges={source.id: target.id}), summary=summary, class_ids=[target.id])


def delete_images(database: Database, submission: Submission, image_ids: Sequence[str]) -> Job:
    with open_queue(database, submission, ["delete image", *image_ids]) as queue:
        if queue.earlier:
            return queue.earlier
        places = _lasting_images(queue, image_ids)
        return queue.add(
            "delete",
            Plan(delete_images=list(places)),
            summary=f"Delete {_photos(queue.session, places.values())}",
            class_ids=_class_ids(places.values()),
        )


def move_images(
    database: Database,
    submission: Submission,
    image_ids: Sequence[str],
    class_id: str | None,
    role: str | None,
) -> Job:
    with open_queue(database, submission, ["move", *image_ids, class_id, role]) as queue:
        if queue.earlier:
            return queue.earlier
        places = _lasting_images(queue, image_ids)
        if class_id is None and role is None:
            raise InvalidError("Give the `class_id` or the `role` to move to.")
        if class_id is not None and role == "negative":
            raise InvalidError("A negative example has no class. Leave `class_id` out.")
        target = None if class_id is None else _lasting_class(queue, class_id)
        move = Move(target.id if target else None, role)
        destination = [*([ROLE_NAMES[role]] if role else []), *([f"'{target.name}'"] if target else [])]
        return queue.add(
            "move",
            Plan(moves=dict.fromkeys(places, move), learn_images=list(places)),
            summary=f"Move {_photos(queue.session, places.values())} to {' of '.join(destination)}",
            class_ids=_class_ids([*map(move.applied_to, places.values()), *places.values()]),
        )


def _lasting_class(queue: Queue, class_id: str) -> Class:
    found = classes.get(queue.session, queue.project, class_id)
    QueuedEdits(queue.session, queue.project.id).refuse_class_that_goes(found)
    return found


def _lasting_images(queue: Queue, image_ids: Sequence[str]) -> dict[int, Place]:
    """Where each will be when the jobs in the queue have run."""
    edits, places = QueuedEdits(queue.session, queue.project.id), {}
    for image_id in image_ids:
        image = images.get(queue.session, queue.project, image_id)
        place = Place(image.class_id, image.role)
        edits.refuse_image_that_goes(image.id, place, image.filename)
        places[image.id] = edits.place_of(image.id, place)
    return places


def _class_ids(places: Collection[Place]) -> list[int]:
    return list(dict.fromkeys(class_id for class_id, _ in places if class_id is not None))


def _photos(session: Session, places: Collection[Place]) -> str:
    if names := [session.get_one(Class, class_id).name for class_id in _class_ids(places)]:
        return f"{counted(len(places), 'photo')} of {quoted(names)}"
    return counted(len(places), "negative example")


def apply_edits(session: Session, project: Project, plan: Plan, active: TrainingSet) -> None:
    """`active` is what the job's version learned. `project` is locked."""
    touched = Image.id.in_([*plan.moves, *plan.delete_images]) | Image.class_id.in_(plan.retired_classes)
    before = session.execute(select(Image.id, Image.class_id, Image.role).where(touched)).all()
    for image_id, class_id, role in before:
        if image_id in plan.moves:
            place = plan.moves[image_id].applied_to(Place(class_id, role))
            session.execute(update(Image).filter_by(id=image_id).values(place._asdict()))
    for source, target in plan.merges.items():
        session.execute(update(Image).filter_by(class_id=source).values(class_id=target))
        given_up = (Class.project_id == project.id) & ((Class.id == source) | (Class.merged_into == source))
        session.execute(update(Class).where(given_up).values(merged_into=target))

    going = Image.id.in_(plan.delete_images) | Image.class_id.in_(plan.delete_classes)
    erased = session.execute(select(Image.id, Image.filename, Image.blob_key).where(going)).all()
    garbage.discard(session, [image.blob_key for image in erased])
    session.execute(delete(Image).where(going))
    erasure.forget_file_names(session, project.id, {image.id: image.filename for image in erased})
    retired = update(Class).where(Class.id.in_(plan.retired_classes))
    session.execute(retired.values(name_key=None, description=None, group=None, details=None))

    counts.mark_learned(session, active, [image.id for image in before])
    counts.recount(session, [image.class_id for image in before])
    project.revision += 1
