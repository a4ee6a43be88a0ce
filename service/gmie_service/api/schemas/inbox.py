"""The inbox, and the figures of daily use."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from gmie_service.api.schemas.common import Command, Id, Page, Reply, Timestamp
from gmie_service.api.schemas.predictions import Candidate

ItemId = Annotated[str, Field(examples=["18f3c2a94b27d6e58a0c4e1f7b3d9062"])]


class InboxItem(Reply):
    id: ItemId
    filename: str = Field(examples=["a.jpg"])
    source: Literal["predict", "upload"]
    label: str | None = Field(description="Null when it is unknown, or not judged yet.", examples=["Kiwi"])
    unknown: bool
    confidence: float | None = Field(description="Of `suggestion`.", examples=[0.55])
    suggestion: str | None = Field(
        description="The likeliest class, also when it is unknown.", examples=["Kiwi"]
    )
    class_id: Id | None = Field(description="Of `suggestion`.")
    top: list[Candidate] = Field(description="Up to three classes, best first.")
    version: int | None = Field(description="The version that judged it.", examples=[7])
    feedback: str | None = Field(description="What a user said it was.", examples=["Lime"])
    random: bool = Field(description="It belongs to the random share, on which field accuracy is measured.")
    size: int = Field(description="In bytes.", examples=[48_213])
    created_at: Timestamp


class InboxPage(Page[InboxItem]):
    total: int = Field(description="Items in the whole inbox.", examples=[120])


class InboxGroup(Reply):
    ids: list[ItemId] = Field(description="The most typical first.")
    label: str | None = Field(description="The class that most of them seem to be.", examples=["Kiwi"])
    class_id: Id | None
    unknown: bool = Field(description="Most of them are like no class, so they may be a new one.")


class InboxGroups(Page[InboxGroup]):
    ungrouped: int = Field(
        description="Items in no group yet: those not embedded, and the surest of a large inbox.",
        examples=[0],
    )


class Feedback(Command):
    name: str = Field(examples=["Lime"])


class FeedbackReceipt(Reply):
    id: ItemId
    feedback: str = Field(examples=["Lime"])


class ItemIds(Command):
    ids: list[ItemId]


class InboxLabel(ItemIds):
    name: str | None = Field(
        None, description="Of an old or a new class. Ignored for a negative.", examples=["Kiwi"]
    )
    role: Literal["shot", "test", "negative"] = "shot"

    @model_validator(mode="after")
    def _named_unless_negative(self) -> Self:
        if self.role != "negative" and self.name is None:
            raise PydanticCustomError("label", "Give each label a `name`, or the role `negative`")
        return self


class InboxLabels(Command):
    labels: list[InboxLabel]


class FieldFigures(Reply):
    predictions: int = Field(examples=[1250])
    unknown_rate: float | None = Field(examples=[0.04])
    mean_confidence: float | None = Field(examples=[0.88])
    sampled: int = Field(description="Photos that were drawn into the random share.", examples=[62])
    reviewed: int = Field(description="Those of them that have been labelled.", examples=[60])
    accuracy: float | None = Field(
        description="How often predict was right on the random share. Null until its sure photos have been "
        "reviewed as well as its doubtful ones.",
        examples=[0.9],
    )
    interval: tuple[float, float] | None = Field(description="Of `accuracy`, at 95%.", examples=[[0.8, 0.95]])


class FieldDay(FieldFigures):
    day: date = Field(description="In UTC.", examples=["2027-01-04"])
    drift: bool


class Drift(Reply):
    detected: bool = Field(description="The latest photos differ from the taught ones, all in the same way.")
    since: Timestamp | None
    score: float | None = Field(description="Null until enough photos have come.", examples=[0.02])
    threshold: float = Field(examples=[0.12])
    checked_at: Timestamp | None


class FieldReport(Page[FieldDay]):
    summary: FieldFigures = Field(description="Of all days that were asked for.")
    drift: Drift
