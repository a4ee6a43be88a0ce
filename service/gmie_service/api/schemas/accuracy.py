"""How good versions are: figures, the history, confusions, mistakes and suspects."""

from typing import Literal

from pydantic import Field

from gmie_service.api.schemas.common import EvaluationKind, Id, Page, Reply, Timestamp

Interval = tuple[float, float]


class Figures(Reply):
    """Fractions. One that cannot be computed is null, as are those that release 0.1.0 did not measure."""

    classes: int = Field(examples=[12])
    evaluation: EvaluationKind = Field(
        description="`holdout` is measured on test images. `cross_validation` is an estimate from the shots."
    )
    images: int = Field(examples=[180])
    classes_evaluated: int = Field(examples=[12])
    accuracy: float | None = Field(
        description="The share whose top class is right, also where it is called unknown.", examples=[0.91]
    )
    interval: Interval | None = Field(description="95% Wilson interval.", examples=[[0.86, 0.94]])
    base_accuracy: float | None = Field(examples=[0.93])
    new_accuracy: float | None = Field(examples=[0.87])
    harmonic_mean: float | None = Field(examples=[0.9])
    old_class_change: float | None = Field(
        description="This version's accuracy minus its parent's, on the same images of the parent's classes.",
        examples=[-0.01],
    )
    served_accuracy: float | None = Field(
        None, description="The share for which predict's `label` is right.", examples=[0.89]
    )
    served_interval: Interval | None = Field(None, examples=[[0.83, 0.93]])
    served_images: int | None = Field(None, description="Those behind `served_accuracy`.", examples=[180])
    unknown_rate: float | None = Field(None, description="The share called unknown.", examples=[0.03])
    served_change: float | None = Field(
        None,
        description="What the old classes' served accuracy gained or lost, on test images and shots "
        "together. `max_accuracy_loss` is held against it.",
        examples=[-0.01],
    )
    scenes: int | None = Field(None, description="What the intervals count.", examples=[140])
    copies: int | None = Field(None, description="Test images left out, as copies of shots.", examples=[0])
    one_scene_classes: int | None = Field(
        None, description="Classes left out of an estimate, as their shots are of one scene.", examples=[0]
    )


class HistoryRow(Figures):
    version: int = Field(examples=[7])
    parent: int | None = Field(examples=[6])
    active: bool
    pruned: bool
    created_at: Timestamp
    outdated: bool = Field(
        description="Images or classes were moved, merged or deleted after the row was measured."
    )
    served_classes: int | None = Field(
        None, description="In the active row, the classes that predict answers with.", examples=[12]
    )


class Summary(Reply):
    """Along the active version's ancestry, from one kind of evaluation."""

    evaluation: EvaluationKind | None
    average: float | None = Field(description="The paper's Avg.", examples=[0.92])
    retention: float | None = Field(description="The paper's KR: last accuracy over first.", examples=[0.96])


class History(Page[HistoryRow]):
    summary: Summary


class ClassFigures(Reply):
    class_id: Id
    name: str = Field(examples=["Kiwi"])
    deleted: bool
    images: int
    recall: float | None = Field(description="The share of its images that were given its label.")
    precision: float | None = Field(description="The share of the images given its label that are its own.")
    unknown: int = Field(description="How many of its images are called unknown.")


class Cell(Reply):
    actual: int = Field(description="An index into `classes`.")
    predicted: int
    count: int


class Confusion(Reply):
    """By each image's top class, also where it is called unknown."""

    version: int
    evaluation: EvaluationKind
    classes: list[ClassFigures]
    matrix: list[list[int]] | None = Field(
        description="Rows are actual and columns predicted, in the order of `classes`. "
        "Null above 1,000 classes: use `cells`."
    )
    cells: list[Cell] = Field(description="The cells that are not zero.")


class Mistake(Reply):
    image_id: Id
    class_id: Id = Field(description="Its class when the version was measured.")
    predicted_class_id: Id = Field(description="The top class, also where the image is unknown.")
    unknown: bool
    filename: str | None = Field(description="Null once the image is deleted.", examples=["kiwi-7.jpg"])
    role: Literal["shot", "test", "negative"] | None


class Suspect(Reply):
    image_id: Id
    class_id: Id
    role: Literal["shot", "test"]
    filename: str = Field(examples=["kiwi-7.jpg"])
    suggested_class_id: Id | None = Field(description="The class that it seems to be. Null if like none.")
    suggested_label: str | None = Field(examples=["Lime"])
    score: float = Field(description="Higher is more suspect.", examples=[6.2])
