"""Field types and shapes that several resources share."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from fastapi import Path, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gmie_service.registry.ids import public_id

Item = TypeVar("Item")

MAX_FILES = 1000
MAX_VERSION = 2**31 - 1

Id = Annotated[
    str,
    BeforeValidator(lambda value: public_id(value) if isinstance(value, int) else value),
    Field(examples=["1f3a9c04b27d6e58"]),
]
Timestamp = Annotated[datetime, Field(examples=["2027-01-04T09:30:00Z"])]
VersionNumber = Annotated[int, Path(ge=1, le=MAX_VERSION, examples=[1])]
EvaluationKind = Literal["holdout", "cross_validation"]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Command(BaseModel):
    """A JSON request. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last one.")

    @classmethod
    def of(cls, items: Iterable[object], cursor: str | None) -> Self:
        return cls.model_validate({"items": items, "next": cursor})


class Problem(Reply):
    """An error, as RFC 9457 describes. One with a `code` may have further fields."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["'kiwi.jpg' cannot be used: it is truncated."])
    code: str | None = Field(None, description="The kind of refusal, where a program can act on it.")
    job: dict[str, Any] | None = Field(None, description="The job, when one that was waited for has failed.")


class Health(Reply):
    status: Literal["ok"] = "ok"


def binary_reply(media_type: str) -> dict[str, Any]:
    """The options of a route that answers with a file."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}
