"""Jobs and what they report."""

from typing import Literal

from pydantic import Field, computed_field

from gmie_service.api.schemas.common import Id, Reply, Timestamp
from gmie_service.api.schemas.versions import Figures
from gmie_service.registry.plans import FindingKind


class Finding(Reply):
    """A warning, with what it is about."""

    kind: FindingKind
    message: str = Field(examples=["'Oat milk' is easily confused with 'Soy milk'."])
    class_ids: list[Id]
    image_id: Id | None


class Job(Reply):
    id: str = Field(examples=["9b1de2c47a0f4c3e8d5566f01a2b3c4d"])
    kind: Literal["teach", "restore", "move", "merge", "delete"]
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float = Field(ge=0, le=1, examples=[1.0])
    dry_run: bool
    version: int | None = Field(description="The version that it made. Null for a dry run.", examples=[7])
    activated: bool | None = Field(
        description="False when the version exceeds the project's `max_accuracy_loss` (for a dry run: would)."
    )
    class_ids: list[Id]
    error: str | None = Field(examples=[None])
    findings: list[Finding]
    report: Figures | None = Field(description="The accuracy that the new version has, or would have.")
    attempts: int = Field(examples=[1])
    created_at: Timestamp
    finished_at: Timestamp | None

    @computed_field(description="The messages of `findings`.")  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings]
