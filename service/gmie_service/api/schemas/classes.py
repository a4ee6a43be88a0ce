"""Classes and their images."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gmie_service.api.schemas.common import MAX_FILES, Command, Id, Reply, Timestamp

ImageRole = Literal["shot", "test", "negative"]
Description = Annotated[
    str | None,
    Field(
        description="What it looks like, in English. The backbone reads it in place of the name.",
        examples=["a brown, hairy kiwi fruit"],
    ),
]
Group = Annotated[str | None, Field(description="Predictions add up a group's classes.", examples=["Fruit"])]
Metadata = Annotated[
    dict[str, Any] | None, Field(description="Returned with its predictions.", examples=[{"sku": "4711"}])
]


class Class(Reply):
    id: Id
    name: str = Field(examples=["Kiwi"])
    description: Description
    group: Group
    metadata: Metadata
    status: Literal["pending", "active", "inactive"] = Field(
        description="`active`: the active version knows it. `pending`: a job is about to learn it. "
        "`inactive`: its job failed or was rolled back; `restore` learns it."
    )
    images: int = Field(description="Stored shots.", examples=[5])
    test_images: int = Field(examples=[15])
    unused_images: int = Field(description="Shots that the active version has not learned.", examples=[0])
    cover_image_id: Id | None = Field(description="The first shot, for a thumbnail.")
    created_at: Timestamp


class ClassChange(Command):
    """Fields that are left out keep their value, and null clears a detail."""

    name: str = Field("", examples=["Golden kiwi"])
    description: Description = None
    group: Group = None
    metadata: Metadata = None


class Merge(Command):
    into: str = Field(description="The id of the class that takes this one's images.")


class Image(Reply):
    id: Id
    class_id: Id | None = Field(description="Null for a negative example.")
    role: ImageRole
    filename: str = Field(examples=["kiwi-1.jpg"])
    size: int = Field(description="In bytes.", examples=[48211])
    learned: bool = Field(description="Whether the active version learned it. Never true of a test image.")
    created_at: Timestamp


class Move(Command):
    """Fields that are left out keep their value; a negative example that is given a class becomes a shot."""

    class_id: str | None = None
    role: ImageRole | None = None


class SomeImages(Command):
    ids: list[str] = Field(min_length=1, max_length=MAX_FILES)


class MoveImages(Move, SomeImages):
    """Fields that are left out keep each image's value."""
