"""What a job is asked to do, and what it has to say."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

FindingKind = Literal[
    "skipped", "duplicate", "outlier", "lookalike", "accuracy_loss", "not_activated", "notice"
]


class Finding(BaseModel):
    kind: FindingKind
    message: str
    class_ids: list[int] = []
    image_id: int | None = None


class Place(NamedTuple):
    """Where an image belongs. A negative example has no class."""

    class_id: int | None
    role: str


class StoredFile(NamedTuple):
    filename: str
    blob_key: str
    checksum: str
    size: int


class DryRunUpload(BaseModel):
    """The classes and images that a dry run brought. They have no rows, and go when the job ends."""

    folder: str
    names: dict[int, str]
    images: dict[int, tuple[Place, StoredFile]]


class Plan(BaseModel):
    """Moves and deletions are carried out by the transaction that registers the job's version."""

    #: Images to learn, if they are shots.
    learn_images: list[int] = []
    #: Classes to learn from all their stored shots.
    learn_classes: list[int] = []
    moves: dict[int, Place] = {}
    #: From the class that goes to the class that takes its images.
    merges: dict[int, int] = {}
    delete_images: list[int] = []
    delete_classes: list[int] = []
    trial: DryRunUpload | None = None

    @property
    def retired_classes(self) -> list[int]:
        return [*self.delete_classes, *self.merges]

    @property
    def mends(self) -> bool:
        return bool(self.moves or self.delete_images or self.retired_classes)
