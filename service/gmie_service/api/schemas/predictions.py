"""Answers to predict."""

from pydantic import Field

from gmie_service.api.schemas.common import Id, Reply


class Candidate(Reply):
    class_id: Id
    label: str = Field(examples=["Kiwi"])
    probability: float = Field(examples=[0.93])


class Neighbour(Reply):
    image_id: Id
    class_id: Id
    label: str = Field(examples=["Kiwi"])
    filename: str = Field(examples=["kiwi-1.jpg"])
    similarity: float = Field(examples=[0.81])


class Explanation(Reply):
    nearest: list[Neighbour] = Field(description="The most alike taught photos of the leading classes.")
    heat_map: list[list[float]] = Field(
        description="Rows of a grid over the whole upright image, 0 to 1: what drove the first class."
    )


class Prediction(Reply):
    filename: str | None = Field(examples=["a.jpg"])
    label: str | None = Field(None, description="Null when the image is unknown.", examples=["Kiwi"])
    unknown: bool = Field(False, description="The image is unlike every class, or like a negative example.")
    confidence: float | None = Field(
        None, description="The calibrated probability of the first class in `top`.", examples=[0.93]
    )
    similarity: float | None = Field(None, description="To the nearest class.", examples=[0.78])
    error: str | None = Field(None, description="Why this file could not be read.", examples=[None])
    top: list[Candidate] = Field([], description="Best first; filled also when the image is unknown.")
    explanation: Explanation | None = None


class Predictions(Reply):
    version: int = Field(examples=[7])
    results: list[Prediction] = Field(description="In the order sent.")
