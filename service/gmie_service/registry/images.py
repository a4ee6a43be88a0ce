"""Stored images and their cached embeddings."""

from collections.abc import Collection, Mapping

import numpy as np
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from gmie_service.errors import NotFoundError
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import parse_id
from gmie_service.registry.plans import Place, StoredFile
from gmie_service.registry.tables import Embedding, Image, Project

VECTOR = np.dtype("<f4")


def get(session: Session, project: Project, image_id: str) -> Image:
    image = session.get(Image, parse_id(image_id))
    if image is None or image.project_id != project.id:
        raise NotFoundError(
            f"Project '{project.name}' has no such image. It may have been deleted.",
            code="no_such_image",
            image_id=image_id,
        )
    return image


def listed(
    session: Session, project: Project, class_id: int | None, role: str | None, after: int, limit: int
) -> list[Image]:
    """`class_id` is that of a class of the project."""
    query = select(Image).where(
        Image.id > after, Image.project_id == project.id if class_id is None else Image.class_id == class_id
    )
    if role is not None:
        query = query.filter_by(role=role)
    return list(session.scalars(query.order_by(Image.id).limit(limit)))


def places(session: Session, project_id: str, up_to: int) -> dict[int, Place]:
    """Where each image is that was stored by the time `up_to` was given out, oldest first."""
    query = (
        select(Image.id, Image.class_id, Image.role).filter_by(project_id=project_id).where(Image.id <= up_to)
    )
    rows = session.connection().execute(query.order_by(Image.id)).all()
    return {image_id: Place(class_id, role) for image_id, class_id, role in rows}


def files(session: Session, image_ids: Collection[int]) -> dict[int, StoredFile]:
    query = select(Image.id, Image.filename, Image.blob_key, Image.checksum, Image.size)
    return {
        image_id: StoredFile._make(details)
        for chunk in in_chunks(list(image_ids))
        for image_id, *details in session.execute(query.where(Image.id.in_(chunk)))
    }


def with_role(
    session: Session, project_id: str, role: str, class_ids: Collection[int] | None = None
) -> dict[int, int | None]:
    """Image id to class id, for the images that have this role now."""
    query = select(Image.id, Image.class_id).filter_by(role=role)
    query = (
        query.filter_by(project_id=project_id)
        if class_ids is None
        else query.where(Image.class_id.in_(class_ids))
    )
    return dict(session.execute(query).all())


def load_embeddings(session: Session, key: str, image_ids: Collection[int]) -> dict[int, np.ndarray]:
    """Those that are cached under a `view_key`, [d] each."""
    query = select(Embedding.image_id, Embedding.vector).filter_by(fingerprint=key)
    return {
        image_id: np.frombuffer(vector, VECTOR)
        for chunk in in_chunks(list(image_ids))
        for image_id, vector in session.connection().execute(query.where(Embedding.image_id.in_(chunk))).all()
    }


def cached(session: Session, key: str, image_ids: Collection[int]) -> set[int]:
    """The images that have an embedding under a `view_key`."""
    query = select(Embedding.image_id).filter_by(fingerprint=key)
    return {
        image_id
        for chunk in in_chunks(list(image_ids))
        for image_id in session.connection().scalars(query.where(Embedding.image_id.in_(chunk)))
    }


def save_embeddings(session: Session, key: str, embeddings: Mapping[int, np.ndarray]) -> None:
    rows = [
        {"image_id": image_id, "fingerprint": key, "vector": vector.astype(VECTOR).tobytes()}
        for image_id, vector in embeddings.items()
    ]
    if rows:
        session.execute(insert(Embedding), rows)
