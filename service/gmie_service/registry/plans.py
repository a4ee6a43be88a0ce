"""What a job is asked to do, and what it has to say."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from gmie_core.vision.views import Region
from gmie_service.errors import InvalidError

FindingKind = Literal[
    "skipped",
    "duplicate",
    "similar_name",
    "unreadable",
    "unchanged",
    "class_left",
    "outlier",
    "copy",
    "lookalike",
    "region",
    "one_scene",
    "unmeasured",
    "accuracy_loss",
    "not_activated",
    "notice",
]


class Finding(BaseModel):
    kind: FindingKind
    #: File names stand in single quotes, by which a delete finds them.
    message: str
    class_ids: list[int] = []
    image_id: int | None = None
    filename: str | None = None
    #: The file's place among those sent in a form, from 0.
    file_index: int | None = None


class Place(NamedTuple):
    """Where an image belongs. A negative example has no class."""

    class_id: int | None
    role: str


class Move(NamedTuple):
    """A change of place. None keeps what the image has when the job runs, after the jobs before it."""

    class_id: int | None
    role: str | None

    def applied_to(self, place: Place) -> Place:
        if self.role == "negative":
            return Place(None, "negative")
        class_id = self.class_id or place.class_id
        if class_id is None:
            raise InvalidError("A negative example has no class yet. Choose the class to move it to.")
        return Place(class_id, self.role or ("test" if place.role == "test" else "shot"))


class StoredFile(NamedTuple):
    filename: str
    blob_key: str
    checksum: str
    size: int


class DryRunUpload(BaseModel):
    """The classes and images that a dry run brought. They have no rows, and go when the job ends."""

    #: None when the files belong to something else, and stay.
    folder: str | None = None
    names: dict[int, str] = {}
    descriptions: dict[int, str] = {}
    images: dict[int, tuple[Place, StoredFile]] = {}


class Plan(BaseModel):
    """Moves and deletions are carried out by the transaction that registers the job's version."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    #: Images to learn, if they are shots or negative examples.
    learn_images: list[int] = []
    #: Classes to learn from all their stored shots.
    learn_classes: list[int] = []
    moves: dict[int, Move] = {}
    #: From the class that goes to the class that takes its images.
    merges: dict[int, int] = {}
    delete_images: list[int] = []
    delete_classes: list[int] = []
    #: None keeps the active version's.
    backbone: str | None = None
    changes_region: bool = False
    region: Region | None = None
    #: Image id to its place among the files that were sent.
    file_indexes: dict[int, int] = {}
    dry_run_upload: DryRunUpload | None = Field(
        default=None, validation_alias="trial", serialization_alias="trial"
    )

    @property
    def retired_classes(self) -> list[int]:
        return [*self.delete_classes, *self.merges]

    @property
    def has_edits(self) -> bool:
        return bool(self.moves or self.delete_images or self.retired_classes)

    @property
    def changes_features(self) -> bool:
        return self.backbone is not None or self.changes_region

    @property
    def own_folders(self) -> list[str]:
        """Blobs that go when the job ends."""
        return [self.dry_run_upload.folder] if self.dry_run_upload and self.dry_run_upload.folder else []
