"""Classes: finding, listing and changing them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, NotFoundError
from gmie_service.registry import queued, versions
from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import parse_id, public_id
from gmie_service.registry.names import clean_name, name_key
from gmie_service.registry.tables import Class, Project


class Label(NamedTuple):
    name: str
    deleted: bool


@dataclass(frozen=True)
class ClassSummary:
    id: int
    name: str
    description: str | None
    group: str | None
    metadata: dict[str, Any] | None
    status: str
    images: int
    test_images: int
    unused_images: int
    cover_image_id: int | None
    created_at: float


def get(session: Session, project: Project, class_id: str) -> Class:
    found = session.get(Class, parse_id(class_id))
    if found is None or found.project_id != project.id or found.deleted:
        raise NotFoundError(
            f"Project '{project.name}' has no such class. It may have been deleted or merged.",
            code="no_such_class",
            class_id=class_id,
        )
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


def details(session: Session, project_id: str) -> dict[int, ClassDetails]:
    """Of every class that the project ever had. One that is gone has none left."""
    query = select(Class.id, Class.description, Class.group, Class.details).filter_by(project_id=project_id)
    return {row.id: ClassDetails._make(row[1:]) for row in session.execute(query)}


def merged(session: Session, project_id: str) -> dict[int, int]:
    """From each class that was merged away to the last class that took its images."""
    query = select(Class.id, Class.merged_into).filter_by(project_id=project_id)
    return {source: target for source, target in session.execute(query) if target is not None}


def listed(session: Session, project: Project, after: int, limit: int) -> list[Class]:
    query = (
        select(Class).filter_by(project_id=project.id).where(Class.name_key.is_not(None), Class.id > after)
    )
    return list(session.scalars(query.order_by(Class.id).limit(limit)))


def summarise(session: Session, project: Project, classes: Sequence[Class]) -> list[ClassSummary]:
    active = versions.shot_counts(session, project.id, project.active_version)
    awaited = queued.awaited_classes(session, project.id)
    return [
        ClassSummary(
            id=each.id,
            name=each.name,
            description=each.description,
            group=each.group,
            metadata=each.details,
            status="active" if each.id in active else "pending" if each.id in awaited else "inactive",
            images=each.shots,
            test_images=each.test_images,
            unused_images=each.unused_shots,
            cover_image_id=each.cover_image_id,
            created_at=each.created_at,
        )
        for each in classes
    ]


def change(session: Session, project: Project, class_id: str, fields: Mapping[str, Any]) -> None:
    """`fields` holds any of `name` and the details. `project` is locked."""
    changed = get(session, project, class_id)
    if "name" in fields:
        _rename(session, project, changed, clean_name(fields["name"]))
    new_details = {name: fields[name] for name in ClassDetails._fields if name in fields}
    ClassDetails.of(changed)._replace(**new_details).cleaned().store_in(changed)
    project.revision += 1


def _rename(session: Session, project: Project, renamed: Class, name: str) -> None:
    key = name_key(name)
    holder = by_name_keys(session, project, [key]).get(key, renamed)
    if holder is not renamed:
        raise name_taken(name, holder, "Choose another name, or merge the two.")
    renamed.name, renamed.name_key = name, key


def name_taken(name: str, holder: Class, advice: str) -> ConflictError:
    return ConflictError(
        f"The name '{name}' is taken by the class '{holder.name}'. {advice}",
        code="name_taken",
        class_id=public_id(holder.id),
    )
