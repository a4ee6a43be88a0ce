"""All that a project was taught, as of one moment."""

from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.plans import StoredFile
from gmie_service.registry.tables import Class, Image
from gmie_service.registry.teaching import Example


class Dataset(NamedTuple):
    """Both are oldest first."""

    classes: dict[str, ClassDetails]
    examples: list[Example]


def load(session: Session, project_id: str) -> Dataset:
    living = select(Class).filter_by(project_id=project_id).where(Class.name_key.is_not(None))
    images = (
        select(Image.role, Class.name, Image.filename, Image.blob_key, Image.checksum, Image.size)
        .outerjoin(Class, Class.id == Image.class_id)
        .where(Image.project_id == project_id)
        .order_by(Image.id)
    )
    return Dataset(
        {each.name: ClassDetails.of(each) for each in session.scalars(living.order_by(Class.id))},
        [Example(StoredFile._make(file), role, name) for role, name, *file in session.execute(images)],
    )
