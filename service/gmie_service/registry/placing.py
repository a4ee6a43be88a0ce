"""A photo, told by its bytes, has one place in a project. Sorts an upload's photos by that rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select

from gmie_service.errors import ConflictError, InvalidError
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import public_id
from gmie_service.registry.names import quoted
from gmie_service.registry.plans import Finding, FindingKind, Place, StoredFile
from gmie_service.registry.queued import QueuedEdits
from gmie_service.registry.submissions import Queue
from gmie_service.registry.tables import Class, Image

MAX_NAMED_FILES = 100


class SentPhoto(NamedTuple):
    file: StoredFile
    place: Place
    file_index: int | None


class _Copy(NamedTuple):
    """The same photo, stored already or (with no id) sent in the same upload."""

    id: int | None
    place: Place
    filename: str


class Placing:
    """With `leave_out`, what has no single place is named in `findings`; otherwise it refuses the upload."""

    def __init__(
        self,
        queue: Queue,
        edits: QueuedEdits,
        sent: Sequence[SentPhoto],
        new_names: Mapping[int, str],
        leave_out: bool,
    ) -> None:
        self._queue, self._edits, self._new_names = queue, edits, new_names
        #: By image id: the photos that the job is about, and those of them that are not stored yet.
        self.used: dict[int, SentPhoto] = {}
        self.new: dict[int, SentPhoto] = {}
        self.findings: list[Finding] = []

        stored = self._stored_copies(sent)
        placed, clashes = _sort_out_clashes(sent, stored, leave_out)
        with_shots = {each.place.class_id for each in placed if each.place.role == "shot"}
        untaught = {each.place.class_id for each in placed} & (new_names.keys() - with_shots)
        placed = [each for each in placed if each.place.class_id not in untaught]
        if not (leave_out and placed):
            self._refuse(clashes, [name for id_, name in new_names.items() if id_ in untaught])
        for photo, copy in clashes:
            self._note("skipped", f"Left out {self._describe_clash(photo, copy)}.", photo, copy)
        for class_id, name in new_names.items():
            if class_id in untaught:
                message = f"Left out '{name}': it is a new class with only test images, and needs a shot."
                self.findings.append(Finding(kind="skipped", message=message))
        self._give_ids(placed, stored)

    def _stored_copies(self, sent: Sequence[SentPhoto]) -> dict[str, _Copy]:
        query = select(Image.checksum, Image.id, Image.class_id, Image.role, Image.filename).filter_by(
            project_id=self._queue.project.id
        )
        copies = {}
        for chunk in in_chunks([each.file.checksum for each in sent]):
            for checksum, id_, class_id, role, filename in self._queue.session.execute(
                query.where(Image.checksum.in_(chunk))
            ):
                self._edits.refuse_image_that_goes(id_, Place(class_id, role), filename)
                copies[checksum] = _Copy(id_, self._edits.place_of(id_, Place(class_id, role)), filename)
        return copies

    def _give_ids(self, placed: Sequence[SentPhoto], stored: Mapping[str, _Copy]) -> None:
        copies = dict(stored)
        for photo in placed:
            copy = copies.get(photo.file.checksum)
            if copy is None or copy.id is None:
                image_id = self._queue.project.next_id()
                copies[photo.file.checksum] = _Copy(image_id, photo.place, photo.file.filename)
                self.used[image_id] = self.new[image_id] = photo
            else:
                self.used.setdefault(copy.id, photo)
                message = (
                    f"Skipped '{photo.file.filename}': it is the same photo as '{copy.filename}', "
                    "which is used instead."
                )
                self._note("duplicate", message, photo, copy)

    def _note(self, kind: FindingKind, message: str, photo: SentPhoto, copy: _Copy) -> None:
        has_row = not (self._queue.submission.dry_run and copy.id in self.new)
        self.findings.append(
            Finding(
                kind=kind,
                message=message,
                image_id=copy.id if has_row else None,
                filename=photo.file.filename,
                file_index=photo.file_index,
            )
        )

    def _refuse(self, clashes: Sequence[tuple[SentPhoto, _Copy]], untaught: Sequence[str]) -> None:
        if clashes:
            # All at once, so that a large upload need not be sent again for each.
            first = clashes[:MAX_NAMED_FILES]
            named = [
                f"{self._describe_clash(photo, copy)}: "
                f"{'leave one out' if copy.id is None else 'move or delete that one first'}."
                for photo, copy in first
            ]
            more = [f"And {len(clashes) - len(first):,} more."] if len(clashes) > len(first) else []
            fields = [self._clash_fields(*clash) for clash in first]
            message = " ".join(["A photo has one place.", *named, *more])
            raise ConflictError(message, code="photo_elsewhere", clashes=fields, **fields[0])
        if untaught:
            raise InvalidError(
                f"The project has no class called {quoted(untaught)}, and only test images were sent. "
                "A new class needs at least one shot.",
                code="needs_shot",
            )

    def _clash_fields(self, photo: SentPhoto, copy: _Copy) -> dict[str, object]:
        class_id = copy.place.class_id
        return {
            "filename": photo.file.filename,
            "file_index": photo.file_index,
            "image_id": None if copy.id is None else public_id(copy.id),
            "class_id": None if class_id is None or class_id in self._new_names else public_id(class_id),
            "role": copy.place.role,
        }

    def _describe_clash(self, photo: SentPhoto, copy: _Copy) -> str:
        return (
            f"'{photo.file.filename}', sent as {self._describe(photo.place)}, which is the same photo as "
            f"'{copy.filename}', {self._describe(copy.place)}"
        )

    def _describe(self, place: Place) -> str:
        if place.class_id is None:
            return "a negative example"
        name = self._new_names.get(place.class_id) or self._queue.session.get_one(Class, place.class_id).name
        return f"a {'shot' if place.role == 'shot' else 'test image'} of '{name}'"


def _sort_out_clashes(
    sent: Sequence[SentPhoto], stored: Mapping[str, _Copy], leave_out: bool
) -> tuple[list[SentPhoto], list[tuple[SentPhoto, _Copy]]]:
    """The photos that have one place, and each of the others with the copy that is elsewhere.

    A stored photo stays where it is. One that is sent as both a shot and a test image of a class is a shot.
    One that is sent under two classes has no place, as nobody can tell which is right.
    """
    rivals: defaultdict[str, dict[Place, _Copy]] = defaultdict(dict)
    for file, place, _ in sent:
        rivals[file.checksum].setdefault(place, _Copy(None, place, file.filename))
    placed, clashes = [], []
    for photo in sent:
        copies = list(rivals[photo.file.checksum].values())
        if photo.file.checksum in stored:
            copies = [stored[photo.file.checksum]]
        elif not leave_out:
            copies = copies[:1]  # the upload is refused, and naming each pair once is enough
        elif len({copy.place.class_id for copy in copies}) == 1:
            copies = [copy for copy in copies if copy.place.role == "shot"]
        if elsewhere := next((copy for copy in copies if copy.place != photo.place), None):
            clashes.append((photo, elsewhere))
        else:
            placed.append(photo)
    return placed, clashes
