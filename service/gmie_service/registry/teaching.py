"""Turns an upload into classes, images and a job, or refuses all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, InvalidError
from gmie_service.registry import Registry, classes, garbage, jobs
from gmie_service.registry.database import in_chunks
from gmie_service.registry.edits import refuse_if_doomed
from gmie_service.registry.ids import public_id
from gmie_service.registry.names import name_key
from gmie_service.registry.plans import DryRunUpload, Finding, Place, Plan, StoredFile
from gmie_service.registry.submissions import Submission, Work, submit
from gmie_service.registry.tables import Class, Image, Job, Project

MAX_NAMED_FILES = 100


class Example(NamedTuple):
    file: StoredFile
    role: str
    #: A clean class name. None for a negative example, and when the upload names a class by id.
    name: str | None = None


@dataclass(frozen=True)
class Upload:
    """Readable images that lie in a provisional folder of the blob store."""

    folder: str
    examples: Sequence[Example]
    findings: Sequence[Finding] = ()
    #: Blobs in the folder that are no example.
    spare_blobs: Sequence[str] = ()


class _Copy(NamedTuple):
    id: int
    place: Place
    filename: str


def teach(
    registry: Registry,
    submission: Submission,
    upload: Upload,
    *,
    class_id: str | None = None,
    must_be_new: bool = False,
) -> Job:
    """Examples go to the class `class_id`, or to the classes that they name, which are made as needed."""

    def prepare(session: Session, project: Project) -> Work:
        pending = PendingUpload(session, project)
        if class_id is None:
            targets = pending.reserve_classes(upload.examples, must_be_new)
        else:
            targets = {None: pending.use_class(classes.get(session, project, class_id))}
        pending.add_images(upload.examples, targets)
        garbage.keep(session, upload.folder)
        plan = Plan(learn_images=pending.image_ids)
        if submission.dry_run:
            plan.trial = DryRunUpload(
                folder=upload.folder, names=pending.new_names, images=pending.new_images
            )
        else:
            pending.store()
            garbage.discard(session, [*upload.spare_blobs, *pending.spare_blobs])
        return Work(
            "teach",
            plan,
            list(dict.fromkeys(targets.values())),
            [*_first(upload.findings), *_first(pending.findings)],
        )

    request = [
        class_id,
        must_be_new,
        [(each.name, each.role, each.file.checksum) for each in upload.examples],
    ]
    return submit(registry.database, submission, request, prepare)


def _first(skips: Sequence[Finding]) -> Sequence[Finding]:
    if len(skips) <= MAX_NAMED_FILES:
        return skips
    more = Finding(kind=skips[0].kind, message=f"Skipped {len(skips) - MAX_NAMED_FILES:,} more like these.")
    return [*skips[:MAX_NAMED_FILES], more]


class PendingUpload:
    """The rows that one upload would add."""

    def __init__(self, session: Session, project: Project) -> None:
        self.session, self.project = session, project
        self.doomed = jobs.doomed(session, project.id)
        self.new_names: dict[int, str] = {}
        self.respelt: dict[Class, str] = {}
        self.new_images: dict[int, tuple[Place, StoredFile]] = {}
        self.image_ids: list[int] = []
        self.spare_blobs: list[str] = []
        self.findings: list[Finding] = []

    def use_class(self, existing: Class) -> int:
        refuse_if_doomed(self.doomed, existing)
        return existing.id

    def reserve_classes(self, examples: Sequence[Example], must_be_new: bool) -> dict[str | None, int]:
        """The class id for each name as it is spelt in `examples`."""
        keys = {each.name: name_key(each.name) for each in examples if each.name is not None}
        with_shots = {keys[each.name] for each in examples if each.name is not None and each.role == "shot"}
        existing = classes.by_name_keys(self.session, self.project, set(keys.values()))
        ids = {key: self.use_class(found) for key, found in existing.items()}
        for name, key in keys.items():
            if key in existing and must_be_new:
                self._refuse_if_taken(existing[key], name)
                self.respelt[existing[key]] = name
            elif key not in ids:
                if key not in with_shots:
                    raise InvalidError(
                        f"'{name}' is a new class with only test images. Give it at least one shot."
                    )
                ids[key] = self.project.next_id()
                self.new_names[ids[key]] = name
        return {name: ids[key] for name, key in keys.items()}

    def _refuse_if_taken(self, holder: Class, name: str) -> None:
        """A name is free again when its job failed, or when all its shots are gone."""
        has_shots = self.session.scalar(select(Image.id).filter_by(class_id=holder.id, role="shot").limit(1))
        if (holder.ever_learned and has_shots) or holder.id in jobs.awaited_classes(
            self.session, self.project.id
        ):
            path = f"/v1/projects/{self.project.name}/classes/{public_id(holder.id)}"
            raise ConflictError(
                f"The name '{name}' is taken by the class '{holder.name}'. Choose another name, "
                f"add photos with POST {path}/images, "
                f"or, after a rollback, learn it again with POST {path}/restore."
            )

    def add_images(self, examples: Sequence[Example], targets: dict[str | None, int]) -> None:
        copies = self._stored_copies([each.file.checksum for each in examples])
        clashes = []
        for file, role, name in examples:
            place = Place(targets.get(name), role)
            copy = copies.get(file.checksum)
            if copy is None:
                copy = copies[file.checksum] = _Copy(self.project.next_id(), place, file.filename)
                self.new_images[copy.id] = (place, file)
            elif self.doomed & {copy.id, copy.place.class_id}:
                raise ConflictError(
                    f"'{file.filename}' is being deleted or moved. Send it again when that job has ended."
                )
            elif copy.place != place:
                clashes.append((file, place, copy))
            else:
                self._skip_duplicate(file, copy)
            self.image_ids.append(copy.id)
        if clashes:
            # All at once, so that a large archive need not be sent again for each.
            named = [self._describe_clash(*clash) for clash in clashes[:MAX_NAMED_FILES]]
            more = [f"And {len(clashes) - len(named):,} more."] if len(clashes) > len(named) else []
            raise ConflictError(" ".join(["A photo has one place.", *named, *more]))

    def _stored_copies(self, checksums: Sequence[str]) -> dict[str, _Copy]:
        query = select(Image.checksum, Image.id, Image.class_id, Image.role, Image.filename)
        return {
            checksum: _Copy(image_id, Place(class_id, role), filename)
            for chunk in in_chunks(checksums)
            for checksum, image_id, class_id, role, filename in self.session.execute(
                query.where(Image.project_id == self.project.id, Image.checksum.in_(chunk))
            )
        }

    def _skip_duplicate(self, file: StoredFile, copy: _Copy) -> None:
        self.spare_blobs.append(file.blob_key)
        message = (
            f"Skipped '{file.filename}': it is the same photo as '{copy.filename}', which is used instead."
        )
        self.findings.append(Finding(kind="duplicate", message=message))

    def _describe_clash(self, file: StoredFile, place: Place, copy: _Copy) -> str:
        advice = (
            "leave one out" if copy.id in self.new_images else f"move or delete image {public_id(copy.id)}"
        )
        return (
            f"'{file.filename}', sent as {self._describe(place)}, is the same photo as "
            f"'{copy.filename}', {self._describe(copy.place)}: {advice}."
        )

    def _describe(self, place: Place) -> str:
        if place.class_id is None:
            return "a negative example"
        name = self.new_names.get(place.class_id) or self.session.get_one(Class, place.class_id).name
        return f"a {'shot' if place.role == 'shot' else 'test image'} of '{name}'"

    def store(self) -> None:
        for taught_again, name in self.respelt.items():
            taught_again.name = name
        class_rows = [
            {"id": id_, "name": name, "name_key": name_key(name)} for id_, name in self.new_names.items()
        ]
        image_rows = [
            {"id": id_, **place._asdict(), **file._asdict()} for id_, (place, file) in self.new_images.items()
        ]
        for table, rows in ((Class, class_rows), (Image, image_rows)):
            if rows:
                self.session.execute(insert(table).values(project_id=self.project.id), rows)
