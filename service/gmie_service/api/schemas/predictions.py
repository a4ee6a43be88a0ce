"""Requests to predict, and its answers."""

from typing import Any

from pydantic import Field

from gmie_service.api.schemas.common import Command, Id, Reply


class EncodedImage(Command):
    data: str = Field(description="The file in base64, or as a data URL.")
    filename: str | None = Field(None, examples=["a.jpg"])


class EncodedImages(Command):
    images: list[EncodedImage] = Field(min_length=1)


class Candidate(Reply):
    class_id: Id
    label: str = Field(examples=["Kiwi"])
    probability: float = Field(examples=[0.93])


class Neighbour(Reply):
    image_id: Id
    class_id: Id
    label: str = Field(examples=["Kiwi"])
    filename: str = Field(examples=["kiwi-1.jpg"])
    similarity: float = Field(description="On the scale of the prediction's `similarity`.", examples=[0.81])


class Explanation(Reply):
    nearest: list[Neighbour] = Field(description="The most alike taught photos of the leading classes.")
    heat_map: list[list[float]] = Field(
        description="Rows of a grid over the upright image or its region, 0 to 1: what drove the first class."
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
    region: tuple[float, float, float, float] | None = Field(
        None, description="The part that was looked at. Null for the whole image.", examples=[None]
    )
    metadata: dict[str, Any] | None = Field(
        None, description="Of the first class in `top`.", examples=[{"sku": "4711"}]
    )
    group: str | None = Field(None, description="The likeliest group of classes.", examples=["Fruit"])
    group_confidence: float | None = Field(
        None, description="The sum of the probabilities of that group's classes.", examples=[0.99]
    )
    inbox_id: str | None = Field(None, description="Null when the image was not kept.", examples=[None])
    explanation: Explanation | None = None


class Predictions(Reply):
    version: int = Field(examples=[7])
    results: list[Prediction] = Field(description="In the order sent; for each image, one for each region.")
