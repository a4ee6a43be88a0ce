"""Classes: finding, counting and renaming them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, NotFoundError
from gmie_service.registry import jobs, versions
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import parse_id, public_id
from gmie_service.registry.names import clean_name, name_key
from gmie_service.registry.tables import Class, Image, Project


class Label(NamedTuple):
    name: str
    deleted: bool


@dataclass(frozen=True)
class ClassSummary:
    id: int
    name: str
    status: str
    images: int
    test_images: int
    unused_images: int
    cover_image_id: int | None
    created_at: float


def get(session: Session, project: Project, class_id: str) -> Class:
    found = session.get(Class, parse_id(class_id))
    if found is None or found.project_id != project.id or found.deleted:
        raise NotFoundError(f"Project '{project.name}' has no class with the id {class_id!r}.")
    return found


def by_name_keys(session: Session, project: Project, keys: Collection[str]) -> dict[str, Class]:
    return {
        str(found.name_key): found
        for chunk in in_chunks(list(keys))
        for found in session.scalars(
            select(Class).filter_by(project_id=project.id).where(Class.name_key.in_(chunk))
        )
    }


def labels(session: Session, project_id: str) -> dict[int, Label]:
    """Of every class that the project ever had."""
    rows = session.execute(select(Class.id, Class.name, Class.name_key).filter_by(project_id=project_id))
    return {class_id: Label(name, key is None) for class_id, name, key in rows}


def listed(session: Session, project: Project, after: int, limit: int) -> list[Class]:
    query = (
        select(Class).filter_by(project_id=project.id).where(Class.name_key.is_not(None), Class.id > after)
    )
    return list(session.scalars(query.order_by(Class.id).limit(limit)))


def summarise(session: Session, project: Project, classes: Sequence[Class]) -> list[ClassSummary]:
    ledger = versions.ledger(session, project.id, project.active_version)
    awaited = jobs.awaited_classes(session, project.id)
    stored = defaultdict(list)
    query = select(Image.class_id, Image.role, Image.id).where(
        Image.class_id.in_([each.id for each in classes])
    )
    for class_id, role, image_id in session.execute(query):
        stored[class_id, role].append(image_id)

    def summary(each: Class) -> ClassSummary:
        shots = stored[each.id, "shot"]
        waiting = "pending" if each.id in awaited else "inactive"
        return ClassSummary(
            id=each.id,
            name=each.name,
            status="active" if each.id in ledger.class_ids else waiting,
            images=len(shots),
            test_images=len(stored[each.id, "test"]),
            unused_images=sum(not ledger.learned(shot, each.id, "shot") for shot in shots),
            cover_image_id=min(shots, default=None),
            created_at=each.created_at,
        )

    return [summary(each) for each in classes]


def rename(session: Session, project: Project, renamed: Class, typed: str) -> None:
    name = clean_name(typed)
    key = name_key(name)
    holder = by_name_keys(session, project, [key]).get(key, renamed)
    if holder is not renamed:
        raise ConflictError(
            f"The name '{name}' is taken by the class '{holder.name}' ({public_id(holder.id)}). "
            "Choose another name, or merge the two."
        )
    renamed.name, renamed.name_key = name, key
    project.revision += 1
