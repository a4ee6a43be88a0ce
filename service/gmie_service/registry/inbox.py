"""The inbox's items: storing, listing, bounding and erasing them.

A function that changes a project's items needs that project locked.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Select, delete, exists, func, insert, or_, select, tuple_, update
from sqlalchemy.orm import Session

from gmie_service.errors import NotFoundError
from gmie_service.registry import Registry, garbage, projects
from gmie_service.registry.blobs import project_folder
from gmie_service.registry.database import Now, in_chunks
from gmie_service.registry.ids import is_token
from gmie_service.registry.images import VECTOR
from gmie_service.registry.plans import StoredFile
from gmie_service.registry.tables import Project
from gmie_service.registry.tables.inbox import InboxEmbedding, InboxItem
from gmie_service.settings import Settings

Order = Literal["uncertain", "newest"]
Only = Literal["random", "feedback"]
#: An item's embeddings, [d] each, by view key.
Vectors = Mapping[str, np.ndarray]

DAY = 86_400
MILLION = 1_000_000
#: The part of a full inbox that is reserved for the random share.
RANDOM_RESERVE = 0.2
#: The newest part of a full inbox, which stays for now so that feedback on it can still arrive.
NEWEST_RESERVE = 0.1
EXPIRED_AT_ONCE = 2000

_THIS_PROCESS = secrets.token_hex(3)

GONE = "This photo is not in the inbox. It may have been labelled or erased, or have made room for others."


class Verdict(NamedTuple):
    """What a model makes of an item."""

    judged_by: str = ""
    version: int | None = None
    unknown: bool = False
    top: Sequence[tuple[int, float]] = ()
    similarity: float = 1

    def columns(self) -> dict[str, Any]:
        """A photo teaches most when it is both doubtful and far from what was taught.

        Its certainty is the product of the two. Items without a verdict come last.
        """
        columns = self._asdict()
        similarity = columns.pop("similarity")
        return columns | {"certainty": round(MILLION * (similarity * self.top[0][1] if self.top else 2))}


class NewItem(NamedTuple):
    id: str
    file: StoredFile
    source: str = "upload"
    random: bool = False
    served_band: str | None = None
    verdict: Verdict = Verdict()

    def columns(self) -> dict[str, Any]:
        served = self.verdict.top and not self.verdict.unknown
        return {
            "id": self.id,
            "source": self.source,
            "random": self.random,
            "served_band": self.served_band,
            "served_class_id": self.verdict.top[0][0] if served else None,
            "created_at": time_of(self.id),
            **self.file._asdict(),
            **self.verdict.columns(),
        }


def new_id() -> str:
    """It needs no database, so predict can reply with it before the item is written."""
    return f"{time.time_ns():016x}{secrets.token_hex(5)}{_THIS_PROCESS}"


def is_from_this_process(item_id: str) -> bool:
    return item_id.endswith(_THIS_PROCESS)


def time_of(item_id: str) -> float:
    """When the id was given out; 0 for text that is no id."""
    return int(item_id[:16], 16) / 1e9 if is_token(item_id) else 0.0


def blob_key(project_id: str, item_id: str) -> str:
    return f"{project_folder(project_id)}/inbox/{item_id}"


def _ids(project_id: str) -> Select[Any]:
    return select(InboxItem.id).where(InboxItem.project_id == project_id)


def add(session: Session, project_id: str, items: Sequence[NewItem]) -> None:
    if items:
        session.execute(insert(InboxItem), [item.columns() | {"project_id": project_id} for item in items])


def find(session: Session, project_id: str, item_ids: Collection[str]) -> dict[str, InboxItem]:
    """Those that are in this project's inbox."""
    return {
        item.id: item
        for chunk in in_chunks([each for each in item_ids if is_token(each)])
        for item in session.scalars(select(InboxItem).where(InboxItem.id.in_(chunk)))
        if item.project_id == project_id
    }


def get(session: Session, project_id: str, item_id: str) -> InboxItem:
    if item := find(session, project_id, [item_id]).get(item_id):
        return item
    raise NotFoundError(GONE)


def count(session: Session, project_id: str, *conditions: ColumnElement[bool]) -> int:
    query = select(func.count()).select_from(InboxItem).where(InboxItem.project_id == project_id, *conditions)
    return session.scalars(query).one()


def count_by_project(session: Session) -> dict[str, int]:
    """By the project's name."""
    items = select(func.count()).where(InboxItem.project_id == Project.id).scalar_subquery()
    return dict(session.execute(select(Project.name, items)).all())


def listed(
    session: Session,
    project_id: str,
    order: Order,
    limit: int,
    *,
    only: Only | None = None,
    after: tuple[int, str] | None = None,
) -> Sequence[InboxItem]:
    """`after` is the certainty and the id of the last item of the page before."""
    query = select(InboxItem).filter_by(project_id=project_id).limit(limit)
    if only is not None:
        query = query.filter_by(random=True) if only == "random" else query.where(InboxItem.feedback != "")
    if order == "newest":
        query = query.order_by(InboxItem.id.desc())
        return session.scalars(query.where(InboxItem.id < after[1]) if after else query).all()
    query = query.order_by(InboxItem.certainty, InboxItem.id)
    later = query.where(tuple_(InboxItem.certainty, InboxItem.id) > after) if after else query
    return session.scalars(later).all()


def checksums(session: Session, project_id: str) -> set[str]:
    return set(session.scalars(select(InboxItem.checksum).filter_by(project_id=project_id)))


def judged_otherwise(session: Session, project_id: str, stamp: str) -> Sequence[str]:
    """The items whose verdict is not from the model with this stamp, the least certain first."""
    # Two ranges can be read from the index, where `!=` would visit every item.
    below, above = InboxItem.judged_by < stamp, InboxItem.judged_by > stamp
    query = _ids(project_id).add_columns(InboxItem.certainty)
    rows = session.connection().execute(query.where(below).union_all(query.where(above))).all()
    return [item_id for item_id, _ in sorted(rows, key=itemgetter(1))]


def save_verdicts(session: Session, verdicts: Mapping[str, Verdict]) -> None:
    rows = [{"id": item_id} | verdicts[item_id].columns() for item_id in _present(session, verdicts)]
    if rows:
        session.execute(update(InboxItem), rows)


def _present(session: Session, item_ids: Collection[str]) -> list[str]:
    return [
        item_id
        for chunk in in_chunks(list(item_ids))
        for item_id in session.scalars(select(InboxItem.id).where(InboxItem.id.in_(chunk)))
    ]


def load_embeddings(session: Session, item_ids: Collection[str]) -> dict[str, Vectors]:
    vectors: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    query = select(InboxEmbedding.item_id, InboxEmbedding.view_key, InboxEmbedding.vector)
    for chunk in in_chunks(list(item_ids)):
        for item_id, key, vector in session.connection().execute(
            query.where(InboxEmbedding.item_id.in_(chunk))
        ):
            vectors[item_id][key] = np.frombuffer(vector, VECTOR)
    return dict(vectors)


def save_embeddings(session: Session, vectors: Mapping[str, Vectors]) -> None:
    """They replace those of an earlier backbone or region. Items that have left meanwhile are passed over."""
    for chunk in in_chunks(_present(session, vectors)):
        session.execute(delete(InboxEmbedding).where(InboxEmbedding.item_id.in_(chunk)))
        rows = [
            {"item_id": item_id, "view_key": key, "vector": vector.astype(VECTOR).tobytes()}
            for item_id in chunk
            for key, vector in vectors[item_id].items()
        ]
        session.execute(insert(InboxEmbedding), rows)


def unembedded(session: Session, project_id: str, view_keys: Collection[str]) -> Sequence[str]:
    """The items that lack an embedding under any of the keys, oldest first."""
    lacking = [
        ~exists().where(InboxEmbedding.item_id == InboxItem.id, InboxEmbedding.view_key == key)
        for key in view_keys
    ]
    return session.scalars(_ids(project_id).where(or_(*lacking)).order_by(InboxItem.id)).all()


def hand_over(session: Session, item_ids: Collection[str]) -> None:
    """Remove the rows, and leave the blobs to their new owner."""
    for chunk in in_chunks(list(item_ids)):
        session.execute(delete(InboxItem).where(InboxItem.id.in_(chunk)))


def erase(session: Session, project_id: str, item_ids: Collection[str] | None = None) -> None:
    """None stands for all. Items that have left already are passed over."""
    if item_ids is None:
        keys = dict(session.execute(_ids(project_id).add_columns(InboxItem.blob_key)).all())
    else:
        keys = {item.id: item.blob_key for item in find(session, project_id, item_ids).values()}
    garbage.discard(session, list(keys.values()))
    hand_over(session, keys)


def trim(session: Session, project_id: str, bound: int) -> int:
    """Erase the least useful of the photos that predict kept, until `bound` holds. Returns how many.

    The random share loses its members by age alone, never by what the model or a user said of them.
    """
    excess = count(session, project_id) - bound
    if excess <= 0:
        return 0
    newest_first = _ids(project_id).order_by(InboxItem.id.desc())
    surplus = newest_first.filter_by(random=True).offset(int(bound * RANDOM_RESERVE))
    for chunk in in_chunks(session.scalars(surplus).all()):
        session.execute(update(InboxItem).where(InboxItem.id.in_(chunk)).values(random=False))
    settled = InboxItem.id <= session.scalar(newest_first.offset(int(bound * NEWEST_RESERVE)).limit(1))

    captured = _ids(project_id).filter_by(source="predict")
    surest_first = captured.where(~InboxItem.random).order_by(InboxItem.certainty.desc(), InboxItem.id.desc())
    erased = 0
    for candidates in (
        surest_first.where(InboxItem.feedback.is_(None), settled),
        surest_first.where(InboxItem.feedback.is_(None)),
        surest_first,
        captured.filter_by(random=True).order_by(InboxItem.id),
    ):
        if erased < excess:
            chosen = session.scalars(candidates.limit(excess - erased)).all()
            erase(session, project_id, chosen)
            erased += len(chosen)
    return erased


def expire(registry: Registry, settings: Settings) -> None:
    """Erase items that are past the age limit, in every project."""
    # As a subquery the clock is read once, so that the index on the age can be used.
    oldest = select(Now() - settings.inbox_max_days * DAY).scalar_subquery()
    query = select(InboxItem.project_id, InboxItem.id).where(InboxItem.created_at < oldest)
    due = defaultdict(list)
    with registry.database.read() as session:
        for project_id, item_id in session.execute(query.limit(EXPIRED_AT_ONCE)):
            due[project_id].append(item_id)
    for project_id, item_ids in due.items():
        with suppress(NotFoundError), registry.database.write() as session:  # the project may be gone
            projects.get(session, project_id, lock=True)
            erase(session, project_id, item_ids)
