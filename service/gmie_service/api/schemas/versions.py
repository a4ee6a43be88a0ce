"""Versions, their graphs and their accuracy."""

from typing import Any

from pydantic import Field

from gmie_service.api.schemas.common import EvaluationKind, Id, Page, Reply, Timestamp


class VersionClass(Reply):
    id: Id
    name: str = Field(examples=["Kiwi"])
    images: int = Field(description="The shots that this version learned.", examples=[5])
    deleted: bool = Field(description="Deleted or merged since: no version answers with it any more.")


class Version(Reply):
    version: int = Field(examples=[7])
    parent: int | None = Field(examples=[6])
    active: bool
    pruned: bool = Field(description="Its weights are gone; its history remains.")
    job_id: str
    kind: str = Field(description="That of the job that made it.", examples=["merge"])
    summary: str | None = Field(description="What that job did.", examples=["Merge 'Lime' into 'Kiwi'"])
    format: int = Field(examples=[1])
    classes: list[VersionClass]
    backbone: dict[str, Any] = Field(description="Name, fingerprint, preprocessing and the runtime that ran.")
    region: tuple[float, float, float, float] | None = Field(None, description="Null for the whole image.")
    settings: dict[str, Any]
    seed: int
    losses: dict[str, list[float]] = Field(description="Each term of the session's loss, step by step.")
    calibration: dict[str, Any] | None
    checksum: str | None = Field(description="SHA-256 of the weights.")
    size: int = Field(description="Bytes of the weights.")
    created_at: Timestamp


class Node(Reply):
    class_id: Id
    name: str = Field(examples=["Kiwi"])
    deleted: bool


class Edge(Reply):
    source: Id
    target: Id
    distance: float = Field(description="The Grassmann distance of Eq. 6: 0 for alike.", examples=[0.62])


class Graph(Reply):
    """Each class with its nearest neighbours. A pair is listed once."""

    version: int
    nodes: list[Node]
    edges: list[Edge]


class Figures(Reply):
    """Fractions. One that cannot be computed is null."""

    classes: int = Field(examples=[12])
    evaluation: EvaluationKind = Field(
        description="`holdout` is measured on test images. `cross_validation` is an estimate from the shots."
    )
    images: int = Field(examples=[180])
    classes_evaluated: int = Field(examples=[12])
    accuracy: float | None = Field(examples=[0.91])
    interval: tuple[float, float] | None = Field(description="95% Wilson interval.", examples=[[0.86, 0.94]])
    base_accuracy: float | None = Field(examples=[0.93])
    new_accuracy: float | None = Field(examples=[0.87])
    harmonic_mean: float | None = Field(examples=[0.9])
    old_class_change: float | None = Field(
        description="This version's accuracy minus its parent's, on the same images of the parent's classes.",
        examples=[-0.01],
    )


class HistoryRow(Figures):
    version: int = Field(examples=[7])
    parent: int | None = Field(examples=[6])
    active: bool
    pruned: bool
    created_at: Timestamp


class Summary(Reply):
    """Along the active version's ancestry, from one kind of evaluation."""

    evaluation: EvaluationKind | None
    average: float | None = Field(description="The paper's Avg.", examples=[0.92])
    retention: float | None = Field(description="The paper's KR: last accuracy over first.", examples=[0.96])


class History(Page[HistoryRow]):
    summary: Summary


class ClassFigures(Node):
    images: int
    recall: float | None = Field(description="The share of its images that were given its label.")
    precision: float | None = Field(description="The share of the images given its label that are its own.")


class Cell(Reply):
    actual: int = Field(description="An index into `classes`.")
    predicted: int
    count: int


class Confusion(Reply):
    version: int
    evaluation: EvaluationKind
    classes: list[ClassFigures]
    matrix: list[list[int]] | None = Field(
        description="Rows are actual and columns predicted, in the order of `classes`. "
        "Null above 1,000 classes: use `cells`."
    )
    cells: list[Cell] = Field(description="The cells that are not zero.")
