"""The service's replies. Its OpenAPI schema describes each field; figures are fractions."""

from datetime import date, datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

Item = TypeVar("Item")

Evaluation = Literal["holdout", "cross_validation"]
ImageRole = Literal["shot", "test", "negative"]
KeyRole = Literal["predict", "teach", "admin"]
Capture = Literal["off", "uncertain", "all"]
ClassLevel = Literal["leaf", "top"]
Event = Literal["job.finished", "version.activated", "drift.detected"]
Region = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright image."""


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


class Project(BaseModel):
    name: str
    backbone: str
    active_version: int | None
    strictness: float
    max_accuracy_loss: float | None
    created_at: datetime
    preset: str | None
    region: Region | None
    capture: Capture


class Key(BaseModel):
    id: str
    role: KeyRole
    project: str | None
    label: str
    revoked: bool
    created_at: datetime


class IssuedKey(Key):
    key: str


class Caller(BaseModel):
    role: KeyRole
    project: str | None
    open: bool
    key_id: str | None


class Class(BaseModel):
    id: str
    name: str
    status: Literal["pending", "active", "inactive"]
    images: int
    test_images: int
    unused_images: int
    cover_image_id: str | None
    created_at: datetime
    description: str | None
    group: str | None
    metadata: dict[str, Any] | None


class Image(BaseModel):
    id: str
    class_id: str | None
    role: ImageRole
    filename: str
    size: int
    learned: bool
    created_at: datetime


class Candidate(BaseModel):
    class_id: str
    label: str
    probability: float


class Neighbour(BaseModel):
    image_id: str
    class_id: str
    label: str
    filename: str
    similarity: float


class Explanation(BaseModel):
    nearest: list[Neighbour]
    heat_map: list[list[float]]


class Prediction(BaseModel):
    filename: str | None
    label: str | None = None
    unknown: bool = False
    confidence: float | None = None
    similarity: float | None = None
    error: str | None = None
    top: list[Candidate] = []
    explanation: Explanation | None = None
    region: Region | None = None
    metadata: dict[str, Any] | None = None
    group: str | None = None
    group_confidence: float | None = None
    inbox_id: str | None = None


class Predictions(BaseModel):
    version: int
    results: list[Prediction]


class Figures(BaseModel):
    classes: int
    evaluation: Evaluation
    images: int
    classes_evaluated: int
    accuracy: float | None
    interval: tuple[float, float] | None
    base_accuracy: float | None
    new_accuracy: float | None
    harmonic_mean: float | None
    old_class_change: float | None
    served_accuracy: float | None
    served_interval: tuple[float, float] | None
    served_images: int | None
    served_change: float | None
    unknown_rate: float | None
    scenes: int | None
    copies: int | None
    one_scene_classes: int | None


class Finding(BaseModel):
    kind: str
    message: str
    class_ids: list[str]
    image_id: str | None
    filename: str | None
    file_index: int | None


class FoundClass(BaseModel):
    class_id: str
    name: str
    images: int
    test_images: int
    new: bool


class Job(BaseModel):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float
    dry_run: bool
    version: int | None
    activated: bool | None
    class_ids: list[str]
    error: str | None
    warnings: list[str]
    findings: list[Finding]
    report: Figures | None
    attempts: int
    created_at: datetime
    finished_at: datetime | None
    summary: str | None = None
    classes_found: list[FoundClass] = []
    image_ids: list[str] = []
    error_code: str | None = None
    report_before: Figures | None = None


class HistoryRow(Figures):
    version: int
    parent: int | None
    active: bool
    pruned: bool
    created_at: datetime
    outdated: bool
    served_classes: int | None


class Summary(BaseModel):
    evaluation: Evaluation | None
    average: float | None
    retention: float | None


class History(Page[HistoryRow]):
    summary: Summary


class VersionClass(BaseModel):
    id: str
    name: str
    images: int
    deleted: bool


class Version(BaseModel):
    version: int
    parent: int | None
    active: bool
    pruned: bool
    job_id: str
    format: int
    classes: list[VersionClass]
    backbone: dict[str, Any]
    settings: dict[str, Any]
    seed: int
    losses: dict[str, list[float]]
    calibration: dict[str, Any] | None
    checksum: str | None
    size: int
    created_at: datetime
    kind: str
    summary: str | None
    region: Region | None


class ActivatedVersion(Version):
    warnings: list[str]
    findings: list[Finding]


class Node(BaseModel):
    class_id: str
    name: str
    deleted: bool


class Edge(BaseModel):
    source: str
    target: str
    distance: float


class Graph(BaseModel):
    version: int
    nodes: list[Node]
    edges: list[Edge]


class ClassFigures(Node):
    images: int
    recall: float | None
    precision: float | None
    unknown: int


class Cell(BaseModel):
    actual: int
    predicted: int
    count: int


class Confusion(BaseModel):
    version: int
    evaluation: Evaluation
    classes: list[ClassFigures]
    matrix: list[list[int]] | None
    cells: list[Cell]


class Mistake(BaseModel):
    image_id: str
    class_id: str
    predicted_class_id: str
    unknown: bool
    filename: str | None
    role: ImageRole | None


class Suspect(BaseModel):
    image_id: str
    class_id: str
    role: Literal["shot", "test"]
    filename: str
    suggested_class_id: str | None
    suggested_label: str | None
    score: float


class InboxItem(BaseModel):
    id: str
    filename: str
    source: Literal["predict", "upload"]
    label: str | None
    unknown: bool
    confidence: float | None
    suggestion: str | None
    class_id: str | None
    top: list[Candidate]
    version: int | None
    feedback: str | None
    random: bool
    size: int
    created_at: datetime


class InboxPage(Page[InboxItem]):
    total: int


class InboxGroup(BaseModel):
    ids: list[str]
    label: str | None
    class_id: str | None
    unknown: bool


class InboxLabel(BaseModel, extra="forbid"):
    """What to learn some items of the inbox as. A negative example has no name."""

    ids: list[str]
    name: str | None = None
    role: ImageRole = "shot"


class FieldFigures(BaseModel):
    predictions: int
    unknown_rate: float | None
    mean_confidence: float | None
    sampled: int
    reviewed: int
    accuracy: float | None
    interval: tuple[float, float] | None


class FieldDay(FieldFigures):
    day: date
    drift: bool


class Drift(BaseModel):
    detected: bool
    since: datetime | None
    score: float | None
    threshold: float
    checked_at: datetime | None


class FieldReport(Page[FieldDay]):
    summary: FieldFigures
    drift: Drift


class Webhook(BaseModel):
    id: str
    url: str
    events: list[Event]
    waiting: int
    last_error: str | None
    last_delivered_at: datetime | None
    created_at: datetime


class IssuedWebhook(Webhook):
    secret: str
