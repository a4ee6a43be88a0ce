"""The service's replies. Its OpenAPI schema describes each field; figures are fractions."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

Item = TypeVar("Item")

Evaluation = Literal["holdout", "cross_validation"]
ImageRole = Literal["shot", "test", "negative"]
KeyRole = Literal["predict", "teach", "admin"]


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


class Class(BaseModel):
    id: str
    name: str
    status: Literal["pending", "active", "inactive"]
    images: int
    test_images: int
    unused_images: int
    cover_image_id: str | None
    created_at: datetime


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


class Finding(BaseModel):
    kind: str
    message: str
    class_ids: list[str]
    image_id: str | None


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


class HistoryRow(Figures):
    version: int
    parent: int | None
    active: bool
    pruned: bool
    created_at: datetime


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
