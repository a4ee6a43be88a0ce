"""Turns an upload into classes, images and a job, or refuses all of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from sqlalchemy import insert

from gmie_service.errors import InvalidError
from gmie_service.registry import classes, counts, garbage, images, queued
from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.database import Database
from gmie_service.registry.names import counted, name_key, quoted, similar_key
from gmie_service.registry.placing import MAX_NAMED_FILES, Placing, SentPhoto
from gmie_service.registry.plans import DryRunUpload, Finding, Place, Plan, StoredFile
from gmie_service.registry.queued import QueuedEdits
from gmie_service.registry.submissions import Queue, Submission, open_queue
from gmie_service.registry.tables import Class, Image, Job

#: New names that are compared with the project's others.
MAX_NAMES_COMPARED = 20


class Example(NamedTuple):
    file: StoredFile
    role: str
    #: A clean class name. None for a negative example, and when the upload names a class by id.
    name: str | None = None
    #: Its place among the files of a form, from 0. In an archive its path tells it.
    file_index: int | None = None
    #: Embeddings that are known already, by `view_key`.
    embeddings: Mapping[str, np.ndarray] = {}


@dataclass(frozen=True)
class Upload:
    #: The provisional folder that holds the files. None when they are stored for good, and change owner.
    folder: str | None
    examples: Sequence[Example]
    findings: Sequence[Finding] = ()
    #: By class name, as it is spelt in `examples`.
    details: Mapping[str, ClassDetails] = field(default_factory=dict)
    #: A photo in two places, or a new class without a shot, is left out and named instead of refusing all.
    leave_out_clashes: bool = False


def teach(
    database: Database,
    submission: Submission,
    upload: Upload,
    *,
    class_id: str | None = None,
    must_be_new: bool = False,
) -> Job:
    """Examples go to the class `class_id`, or to the classes that they name, which are made as needed."""
    sent = [(each.name, each.role, each.file.checksum) for each in upload.examples]
    request = [class_id, must_be_new, sent, *sorted(upload.details.items())]
    with open_queue(database, submission, request) as queue:
        return queue.earlier or add_upload(queue, upload, class_id=class_id, must_be_new=must_be_new)


def add_upload(
    queue: Queue, upload: Upload, *, class_id: str | None = None, must_be_new: bool = False
) -> Job:
    """`teach`, inside a transaction that the caller has opened."""
    pending = PendingUpload(queue, upload, class_id, must_be_new)
    placing = pending.placing
    plan = Plan(
        learn_images=list(placing.used),
        file_indexes={
            id_: each.file_index for id_, each in placing.used.items() if each.file_index is not None
        },
    )
    findings = [*first_findings(upload.findings), *first_findings(placing.findings)]
    if not must_be_new:
        findings += pending.similar_names()
    if upload.folder is not None:
        garbage.keep(queue.session, upload.folder)
    if queue.submission.dry_run:
        plan.dry_run_upload = pending.for_dry_run()
    else:
        pending.store()
    return queue.add(
        "teach",
        plan,
        summary=pending.summary(),
        class_ids=pending.class_ids,
        findings=findings,
        classes_found=pending.classes_found(),
        image_ids=[] if queue.submission.dry_run else list(placing.new)[:MAX_NAMED_FILES],
    )


def first_findings(findings: Sequence[Finding]) -> Sequence[Finding]:
    if len(findings) <= MAX_NAMED_FILES:
        return findings
    rest = findings[MAX_NAMED_FILES:]
    return [
        *findings[:MAX_NAMED_FILES],
        Finding(kind=rest[0].kind, message=f"Skipped {len(rest):,} more like these."),
    ]


class PendingUpload:
    """The rows that one upload would add."""

    def __init__(self, queue: Queue, upload: Upload, class_id: str | None, must_be_new: bool) -> None:
        self._session, self._project, self._upload = queue.session, queue.project, upload
        self._edits = QueuedEdits(queue.session, queue.project.id)
        self._existing: dict[int, Class] = {}
        self._respelt: dict[int, str] = {}
        self._new_names: dict[int, str] = {}
        if class_id is None:
            ids = self._reserve_classes(must_be_new)
        else:
            ids = {None: self._use(classes.get(queue.session, queue.project, class_id))}
        self._details = {
            ids[name]: _cleaned(name, details) for name, details in upload.details.items() if name in ids
        }
        sent = [
            SentPhoto(each.file, Place(ids.get(each.name), each.role), each.file_index)
            for each in upload.examples
        ]
        self.placing = Placing(queue, self._edits, sent, self._new_names, upload.leave_out_clashes)
        filled = {each.place.class_id for each in self.placing.used.values()}
        self.class_ids = [each for each in dict.fromkeys(ids.values()) if each in filled]
        self._new_names = {id_: name for id_, name in self._new_names.items() if id_ in filled}

    def _use(self, existing: Class) -> int:
        self._edits.refuse_class_that_goes(existing)
        self._existing[existing.id] = existing
        return existing.id

    def _reserve_classes(self, must_be_new: bool) -> dict[str | None, int]:
        """The class id for each name as it is spelt in the upload."""
        keys = {each.name: name_key(each.name) for each in self._upload.examples if each.name is not None}
        existing = classes.by_name_keys(self._session, self._project, set(keys.values()))
        ids = {key: self._use(found) for key, found in existing.items()}
        for name, key in keys.items():
            if key in existing and must_be_new:
                self._refuse_if_taken(existing[key], name)
                self._respelt[ids[key]] = name
            elif key not in ids:
                ids[key] = self._project.next_id()
                self._new_names[ids[key]] = name
        return {name: ids[key] for name, key in keys.items()}

    def _refuse_if_taken(self, holder: Class, name: str) -> None:
        """A name is free again when its job failed, or when all its shots are gone."""
        awaited = queued.awaited_classes(self._session, self._project.id)
        if (holder.ever_learned and holder.shots) or holder.id in awaited:
            advice = "Choose another name, add the photos to that class, or restore it if it was rolled back."
            raise classes.name_taken(name, holder, advice)

    def _name(self, class_id: int) -> str:
        return self._new_names.get(class_id) or self._respelt.get(class_id) or self._existing[class_id].name

    def summary(self) -> str:
        photos, names = len(self.placing.used), [self._name(each) for each in self.class_ids]
        if not names:
            return f"Add {counted(photos, 'negative example')}"
        if self._new_names or self._respelt:
            return f"Teach {quoted(names)} from {counted(photos, 'photo')}"
        return f"Add {counted(photos, 'photo')} to {quoted(names)}"

    def classes_found(self) -> list[dict[str, object]]:
        photos = Counter(each.place for each in self.placing.used.values())
        return [
            {
                "class_id": each,
                "name": self._name(each),
                "images": photos[Place(each, "shot")],
                "test_images": photos[Place(each, "test")],
                "new": each in self._new_names,
            }
            for each in self.class_ids
        ]

    def similar_names(self) -> Iterator[Finding]:
        """A slip of the finger makes a new class where photos were meant for an old one."""
        labels = classes.labels(self._session, self._project.id) if self._new_names else {}
        others = {name_key(label.name): id_ for id_, label in labels.items() if not label.deleted}
        for class_id, name in islice(self._new_names.items(), MAX_NAMES_COMPARED):
            if similar := similar_key(name_key(name), others):
                other = labels[others[similar]].name
                yield Finding(
                    kind="similar_name",
                    message=f"'{name}' is a new class. If you meant '{other}', merge '{name}' into it.",
                    class_ids=[class_id, others[similar]],
                )

    def for_dry_run(self) -> DryRunUpload:
        return DryRunUpload(
            folder=self._upload.folder,
            names=self._new_names | self._respelt,
            descriptions={id_: each.description for id_, each in self._details.items() if each.description},
            images={id_: (each.place, each.file) for id_, each in self.placing.new.items()},
        )

    def store(self) -> None:
        self._store_classes()
        new = self.placing.new
        if rows := [{"id": id_, **each.place._asdict(), **each.file._asdict()} for id_, each in new.items()]:
            self._session.execute(insert(Image).values(project_id=self._project.id), rows)
        counts.recount(self._session, self.class_ids)

        stored = {each.file.blob_key: image_id for image_id, each in new.items()}
        spare = []
        known: defaultdict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for example in self._upload.examples:
            if example.file.blob_key not in stored:
                spare.append(example.file.blob_key)
                continue
            for key, embedding in example.embeddings.items():
                known[key][stored[example.file.blob_key]] = embedding
        garbage.discard(self._session, spare)
        for key, embeddings in known.items():
            images.save_embeddings(self._session, key, embeddings)

    def _store_classes(self) -> None:
        for class_id in self.class_ids:
            name = self._name(class_id)
            stored = self._existing.get(class_id) or Class(id=class_id, project_id=self._project.id)
            stored.name, stored.name_key = name, name_key(name)
            self._details.get(class_id, ClassDetails()).over(ClassDetails.of(stored)).store_in(stored)
            self._session.add(stored)
        if self._existing.keys() & {*self._details, *self._respelt}:
            self._project.revision += 1
        self._session.flush()


def _cleaned(name: str, details: ClassDetails) -> ClassDetails:
    try:
        return details.cleaned()
    except InvalidError as error:
        raise InvalidError(f"The details of '{name}' cannot be kept. {error}") from error
