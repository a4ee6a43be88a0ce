"""The jobs that the inbox asks for: embedding a pile of unlabelled photos, and learning labelled items."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from gmie_service.registry import classes, field, garbage, inbox, jobs, teaching
from gmie_service.registry.database import Database, Now, in_chunks
from gmie_service.registry.names import name_key
from gmie_service.registry.plans import Finding, Plan, StoredFile
from gmie_service.registry.submissions import Submission, open_queue
from gmie_service.registry.tables import Class, Image, Job
from gmie_service.registry.tables.inbox import InboxItem
from gmie_service.registry.teaching import Example, Upload

#: After a job that embeds the inbox has failed or was cancelled, none starts by itself for this long.
PAUSE_SECONDS = 3600


class Label(NamedTuple):
    item_id: str
    role: str
    #: A clean class name. None for a negative example.
    name: str | None


def add_pile(database: Database, submission: Submission, upload: Upload, bound: int) -> Job:
    """Put all of the upload in the inbox or none of it, and queue the job that embeds it."""
    files = [example.file for example in upload.examples]
    with open_queue(database, submission, ["inbox", [file.checksum for file in files]]) as queue:
        if queue.earlier:
            return queue.earlier
        session, project_id = queue.session, queue.project.id
        new, copies = _without_copies(session, project_id, files)
        _refuse_past_bound(len(new), inbox.count(session, project_id, InboxItem.source == "upload"), bound)
        garbage.keep(session, str(upload.folder))
        garbage.discard(session, [file.blob_key for file in copies])
        inbox.add(session, project_id, [inbox.NewItem(inbox.new_id(), file) for file in new])
        skips = [
            Finding(
                kind="duplicate", message=f"Skipped '{file.filename}': the project has this photo already."
            )
            for file in copies
        ]
        findings = [*teaching.first_findings(upload.findings), *teaching.first_findings(skips)]
        if displaced := inbox.trim(session, project_id, bound):
            message = f"The inbox was full, so {displaced:,} of the photos that predict had kept made room."
            findings.append(Finding(kind="notice", message=message))
        summary = f"Add {len(new):,} {'photo' if len(new) == 1 else 'photos'} to the inbox"
        return queue.add("inbox", Plan(), summary=summary, findings=findings)


def _without_copies(
    session: Session, project_id: str, files: Sequence[StoredFile]
) -> tuple[list[StoredFile], list[StoredFile]]:
    """The files that are new, and those that were taught, are in the inbox or came earlier in the upload."""
    known = inbox.checksums(session, project_id)
    taught = select(Image.checksum).filter_by(project_id=project_id)
    for chunk in in_chunks([file.checksum for file in files]):
        known.update(session.scalars(taught.where(Image.checksum.in_(chunk))))
    new: list[StoredFile] = []
    copies: list[StoredFile] = []
    for file in files:
        (copies if file.checksum in known else new).append(file)
        known.add(file.checksum)
    return new, copies


def refuse_larger_pile(photos: int, bound: int) -> None:
    if photos > bound:
        raise TooLargeError(
            f"The upload holds {photos:,} photos, and an inbox takes {bound:,}. "
            "Send a part of them, or raise GMIE_INBOX_MAX_ITEMS."
        )


def _refuse_past_bound(new: int, waiting: int, bound: int) -> None:
    refuse_larger_pile(new, bound)
    if new and new + waiting > bound:
        raise ConflictError(
            f"The inbox takes {bound:,} photos and holds {waiting:,} from earlier uploads, so {new:,} more "
            "do not fit. Label or erase some, send fewer, or raise GMIE_INBOX_MAX_ITEMS."
        )


def embed_again(database: Database, project_id: str) -> Job | None:
    """Queue a job for the items that lack embeddings, unless one is under way or has just failed."""
    just_failed = (Job.status == "failed") & (Job.finished_at > Now() - PAUSE_SECONDS)
    recent = select(Job.id).filter_by(project_id=project_id, kind="inbox").limit(1)
    with open_queue(database, Submission(project_id), ["inbox"]) as queue:
        if queue.session.scalar(recent.where(Job.status.in_(jobs.UNFINISHED) | just_failed)):
            return None
        return queue.add("inbox", Plan(), summary="Look at the inbox's photos again")


def learn(database: Database, submission: Submission, labels: Sequence[Label]) -> Job:
    """One job for all labels. The items become the project's images, with the embeddings that they have.

    A label that cannot be used refuses them all: a photo that was left out would be in neither place.
    """
    labels = list(dict.fromkeys(labels))
    if not labels:
        raise InvalidError("The request labels no photo. Give each label the `ids` of its photos.")
    item_ids = [label.item_id for label in labels]
    if len(set(item_ids)) < len(item_ids):
        raise InvalidError("A photo has been given two different labels. Give each photo one.")
    with open_queue(database, submission, ["labels", labels]) as queue:
        if queue.earlier:
            return queue.earlier
        session, project = queue.session, queue.project
        items = inbox.find(session, project.id, item_ids)
        if gone := [item_id for item_id in item_ids if item_id not in items]:
            raise NotFoundError(
                f"Of these photos, {len(gone):,} cannot be found in the inbox, so nothing was learned. "
                "Send the labels again without them.",
                code="inbox_items_gone",
                ids=gone,
            )
        if not submission.dry_run:
            named = classes.by_name_keys(session, project, {name_key(name) for *_, name in labels if name})
            merged = classes.merged(session, project.id)
            for item_id, _, name in labels:
                _review(session, items[item_id], named.get(name_key(name)) if name else None, merged)
        vectors = inbox.load_embeddings(session, item_ids)
        examples = [
            Example(_file(items[item_id]), role, name, embeddings=vectors.get(item_id, {}))
            for item_id, role, name in labels
        ]
        if not submission.dry_run:
            inbox.hand_over(session, item_ids)
        return teaching.add_upload(queue, Upload(folder=None, examples=examples))


def _file(item: InboxItem) -> StoredFile:
    return StoredFile(item.filename, item.blob_key, item.checksum, item.size)


def _review(session: Session, item: InboxItem, truth: Class | None, merged: Mapping[int, int]) -> None:
    """Counts for the random share. "Unknown" was right for a negative, and for a class yet to come."""
    if item.random:
        right = truth.id if truth and truth.created_at <= item.created_at else None
        served = item.served_class_id and merged.get(item.served_class_id, item.served_class_id)
        counts = field.Counts(reviewed=1, correct=int(served == right))
        field.add(session, item.project_id, field.day_of(item.created_at), str(item.served_band), counts)
