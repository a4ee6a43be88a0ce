"""Projects and the keys that open them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, GetPydanticSchema, WithJsonSchema, computed_field
from pydantic_core import PydanticCustomError, core_schema

from gmie_core.vision.backbones import PRESETS
from gmie_core.vision.views import Region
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
Capture = Annotated[
    Literal["off", "uncertain", "all"],
    Field(description="Which images sent to predict are kept in the inbox."),
]
BackboneName = Annotated[
    str,
    Field(
        max_length=500,
        pattern=PRINTABLE,
        description="`default`, `accurate`, `light`, `fast`, a timm name, or a folder on the server.",
        examples=["default"],
    ),
]


def _checked_region(edges: tuple[float, float, float, float]) -> Region:
    region = Region(*edges)
    if not (0 <= region.left < region.right <= 1 and 0 <= region.top < region.bottom <= 1):
        raise PydanticCustomError(
            "region",
            "Give left, top, right and bottom as fractions from 0 to 1, with left < right and top < bottom",
        )
    return region


RegionEdges = Annotated[
    tuple[float, float, float, float],
    AfterValidator(_checked_region),
    # A plain array, which more OpenAPI tools read than a tuple's `prefixItems`.
    WithJsonSchema({"type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4}),
    Field(
        description="Left, top, right and bottom, as fractions of the upright image.",
        examples=[[0.25, 0.1, 0.75, 0.9]],
    ),
]


class ProjectChange(Command):
    """Fields that are left out keep their value."""

    strictness: Strictness = 0.5
    max_accuracy_loss: MaxLoss = None
    capture: Capture = "off"


class NewProject(ProjectChange):
    name: ProjectName
    backbone: BackboneName | None = None
    region: RegionEdges | None = Field(None, examples=[None])


class BackboneChange(Command):
    backbone: BackboneName


class RegionChange(Command):
    region: RegionEdges | None = Field(description="Null for the whole image.")


class Project(Reply):
    name: ProjectName
    backbone: str = Field(description="That of the active version.", examples=["siglip-base+dinov2-small"])
    region: RegionEdges | None = Field(description="That of the active version. Null for the whole image.")
    active_version: int | None = Field(examples=[7])
    strictness: Strictness
    max_accuracy_loss: MaxLoss
    capture: Capture
    created_at: Timestamp

    @computed_field(description="The preset that stands for `backbone`, if any.")  # type: ignore[prop-decorator]
    @property
    def preset(self) -> str | None:
        return next((preset for preset, name in PRESETS.items() if name == self.backbone), None)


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
    key_id: str | None = Field(
        description="The id of the caller's key. Null without one, and for GMIE_API_KEY."
    )
    open: bool = Field(description="True when the service asks for no key.")
