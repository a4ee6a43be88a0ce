"""Keeps `Image.learned` and each class's counts true, so that a list reads only the rows that it shows.

Call these with the project locked, in the transaction that adds, moves or deletes images or activates.
"""

from collections.abc import Collection, Iterable

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from gmie_service.registry.database import in_chunks
from gmie_service.registry.tables import Class, Image
from gmie_service.registry.training_set import TrainingSet


def mark_learned(session: Session, active: TrainingSet, image_ids: Collection[int]) -> None:
    """Mark these images by what the active version learned, and count their classes again."""
    class_ids = set()
    for chunk in in_chunks(list(image_ids)):
        rows = session.execute(select(Image.id, Image.class_id, Image.role).where(Image.id.in_(chunk))).all()
        learned = {row.id for row in rows if active.learned(*row)}
        for value, marked in ((True, learned), (False, set(chunk) - learned)):
            session.connection().execute(update(Image).where(Image.id.in_(marked)).values(learned=value))
        class_ids |= {row.class_id for row in rows}
    recount(session, class_ids)


def recount(session: Session, class_ids: Iterable[int | None]) -> None:
    images = select(func.count()).where(Image.class_id == Class.id)
    shots = images.where(Image.role == "shot")
    counting = update(Class).values(
        shots=shots.scalar_subquery(),
        test_images=images.where(Image.role == "test").scalar_subquery(),
        unused_shots=shots.where(~Image.learned).scalar_subquery(),
        cover_image_id=shots.with_only_columns(func.min(Image.id)).scalar_subquery(),
    )
    for chunk in in_chunks([each for each in set(class_ids) if each is not None]):
        session.connection().execute(counting.where(Class.id.in_(chunk)))
