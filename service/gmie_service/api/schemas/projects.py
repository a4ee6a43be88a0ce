"""Projects and the keys that open them."""

from typing import Annotated

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from gmie_service.api.schemas.common import Command, Reply, Timestamp
from gmie_service.registry.keys import Role
from gmie_service.registry.projects import NAME_PATTERN

PRINTABLE = r"^[^\x00-\x1f\x7f]*$"

_NAME_SCHEMA = core_schema.custom_error_schema(
    core_schema.str_schema(pattern=NAME_PATTERN),
    "project_name",
    custom_error_message="Use up to 63 of A-Z, a-z, 0-9, `_`, `.` and `-`, a letter or digit first",
)

ProjectName = Annotated[str, GetPydanticSchema(lambda *_: dict(_NAME_SCHEMA)), Field(examples=["shop"])]
Strictness = Annotated[
    float,
    Field(ge=0, le=1, description="How readily an image is called unknown. 0.5 is the calibrated default."),
]
MaxLoss = Annotated[
    float | None,
    Field(
        ge=0,
        le=1,
        description="Teaching that costs the old classes more accuracy than this fraction is registered "
        "but not activated. Null allows any loss.",
    ),
]


class ProjectChange(Command):
    """Fields that are left out keep their value."""

    strictness: Strictness = 0.5
    max_accuracy_loss: MaxLoss = None


class NewProject(ProjectChange):
    name: ProjectName
    backbone: str | None = Field(
        None,
        max_length=500,
        pattern=PRINTABLE,
        description="`fast`, `default`, `accurate`, a timm name, or a folder on the server.",
        examples=["default"],
    )


class Project(Reply):
    name: ProjectName
    backbone: str = Field(examples=["vit_small_patch14_dinov2.lvd142m"])
    active_version: int | None = Field(examples=[7])
    strictness: Strictness
    max_accuracy_loss: MaxLoss
    created_at: Timestamp


class NewKey(Command):
    role: Role
    project: ProjectName | None = Field(None, description="Null opens every project.")
    label: str = Field("", max_length=200, pattern=PRINTABLE, examples=["till 3"])


class Key(Reply):
    id: str
    role: Role
    project: str | None
    label: str
    revoked: bool
    created_at: Timestamp


class IssuedKey(Key):
    key: str = Field(description="The secret. It is shown only here.")


class Caller(Reply):
    role: Role
    project: str | None = Field(description="Null when every project is open to the caller.")
    open: bool = Field(description="True when the service asks for no key.")
