"""The job that embeds inbox items: an uploaded pile, and all items after a change of backbone or region."""

from collections.abc import Sequence

from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import Region
from gmie_service import stored_embeddings
from gmie_service.errors import DamagedError
from gmie_service.registry import Registry, inbox, jobs, projects
from gmie_service.registry.database import in_chunks
from gmie_service.registry.jobs import Claim
from gmie_service.registry.tables.inbox import InboxItem
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat

#: Photos between two commits.
CHUNK = 32
NAMED = 10


def embed_inbox(context: Context, claim: Claim, heartbeat: Heartbeat) -> None:
    registry, database = context.registry, context.registry.database
    with database.read() as session:
        project = projects.get(session, claim.project_id)
    embedder = context.backbones.get(project.backbone)
    with database.read() as session:
        waiting = inbox.unembedded(session, project.id, stored_embeddings.keys(embedder, project.region))
    faults: list[str] = []
    for number, chunk in enumerate(in_chunks(waiting, CHUNK)):
        with database.read() as session:
            items = list(inbox.find(session, project.id, chunk).values())
        vectors, unusable = _embed(registry, embedder, project.region, items)
        with database.write() as session:
            projects.get(session, project.id, lock=True)
            jobs.hold(session, claim)
            inbox.save_embeddings(session, vectors)
        faults += unusable
        heartbeat.advance(min((number + 1) * CHUNK / len(waiting), 1))
        if vectors and (number + 1) * CHUNK < len(waiting):
            heartbeat.checkpoint()
    with database.write() as session:
        projects.get(session, project.id, lock=True)
        jobs.finish(session, jobs.hold(session, claim), error=_describe(faults) if faults else None)


def _describe(faults: Sequence[str]) -> str:
    more = f" So it is with {len(faults) - NAMED:,} more." if len(faults) > NAMED else ""
    return f"{' '.join(faults[:NAMED])}{more} Erase them from the inbox. All others can be reviewed."


def _embed(
    registry: Registry, embedder: Embedder, region: Region | None, items: Sequence[InboxItem]
) -> tuple[dict[str, inbox.Vectors], list[str]]:
    """An item whose file is damaged is named, and holds up no other."""
    keys = stored_embeddings.keys(embedder, region)
    files = (registry.blobs.get(item.blob_key, item.checksum) for item in items)
    try:
        return {
            item.id: {key: part[0].numpy() for key, part in zip(keys, parts, strict=True)}
            for item, parts in zip(items, embedder.encode(files, [region]), strict=True)
        }, []
    except (DamagedError, ImageError) as error:
        if len(items) == 1:
            return {}, [f"'{items[0].filename}' cannot be used: {error}."]
    singly = [_embed(registry, embedder, region, [item]) for item in items]
    return (
        {item_id: vectors for found, _ in singly for item_id, vectors in found.items()},
        [fault for _, unusable in singly for fault in unusable],
    )
