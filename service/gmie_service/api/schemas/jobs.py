"""Jobs and what they report."""

from typing import Any, Literal

from pydantic import AliasPath, Field, computed_field

from gmie_service.api.schemas.accuracy import Figures
from gmie_service.api.schemas.common import Id, Reply, Timestamp
from gmie_service.api.schemas.versions import Version
from gmie_service.registry.plans import FindingKind

JobKind = Literal["teach", "restore", "move", "merge", "delete", "backbone", "region", "inbox"]


def detail(name: str, default: Any, **options: Any) -> Any:
    """A field that the job's row keeps among its `details`."""
    return Field(default, validation_alias=AliasPath("details", name), **options)


class Finding(Reply):
    """A warning, with what it is about."""

    kind: FindingKind
    message: str = Field(examples=["'Oat milk' is easily confused with 'Soy milk'."])
    class_ids: list[Id]
    image_id: Id | None
    filename: str | None = Field(None, description="The file that it is about; in an archive, its path.")
    file_index: int | None = Field(
        None,
        description="That file's place among those sent in a form, from 0: `images`, then `test_images`.",
    )


class FoundClass(Reply):
    class_id: Id
    name: str = Field(examples=["Kiwi"])
    images: int = Field(description="Its shots in this upload.", examples=[5])
    test_images: int = Field(examples=[15])
    new: bool = Field(description="The project had no class of this name.")


class WithFindings(Reply):
    findings: list[Finding]

    @computed_field(description="The messages of `findings`.")  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings]


class Job(WithFindings):
    id: str = Field(examples=["9b1de2c47a0f4c3e8d5566f01a2b3c4d"])
    kind: JobKind
    summary: str | None = detail(
        "summary", None, description="What it does, in the names of that time.", examples=["Restore 'Kiwi'"]
    )
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float = Field(ge=0, le=1, examples=[1.0])
    dry_run: bool
    version: int | None = Field(
        description="The version that it made. Null for a dry run, and when nothing changed.", examples=[7]
    )
    activated: bool | None = Field(
        description="False when the version exceeds the project's `max_accuracy_loss` (for a dry run: would)."
    )
    class_ids: list[Id]
    classes_found: list[FoundClass] = detail("classes_found", [], description="The classes of an upload.")
    image_ids: list[Id] = detail("image_ids", [], description="The first 100 images that an upload added.")
    error: str | None = Field(
        description="Why it failed, or what it waits for while queued.", examples=[None]
    )
    error_code: str | None = Field(None, description="For programs, such as `cancelled`.", examples=[None])
    report: Figures | None = Field(description="The accuracy that the new version has, or would have.")
    report_before: Figures | None = detail(
        "report_before", None, description="The version that was active, on the same images of its classes."
    )
    attempts: int = Field(examples=[1])
    created_at: Timestamp
    finished_at: Timestamp | None


class ActivatedVersion(WithFindings, Version):
    """With a warning for the classes that the model no longer answers with."""
