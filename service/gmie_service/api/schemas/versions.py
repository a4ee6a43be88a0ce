"""Versions, their graphs and their accuracy."""

from typing import Any

from pydantic import Field

from gmie_service.api.schemas.common import Id, Reply, Timestamp


class VersionClass(Reply):
    id: Id
    name: str = Field(examples=["Kiwi"])
    images: int = Field(description="The shots that this version learned.", examples=[5])
    deleted: bool = Field(description="Deleted or merged since: no version answers with it any more.")


class Version(Reply):
    version: int = Field(examples=[7])
    parent: int | None = Field(examples=[6])
    active: bool
    pruned: bool = Field(description="Its weights are gone; its history remains.")
    job_id: str
    kind: str = Field(description="That of the job that made it.", examples=["merge"])
    summary: str | None = Field(description="What that job did.", examples=["Merge 'Lime' into 'Kiwi'"])
    format: int = Field(examples=[1])
    classes: list[VersionClass]
    backbone: dict[str, Any] = Field(description="Name, fingerprint, preprocessing and the runtime that ran.")
    region: tuple[float, float, float, float] | None = Field(None, description="Null for the whole image.")
    settings: dict[str, Any]
    seed: int
    losses: dict[str, list[float]] = Field(description="Each term of the session's loss, step by step.")
    calibration: dict[str, Any] | None
    checksum: str | None = Field(description="SHA-256 of the weights.")
    size: int = Field(description="Bytes of the weights.")
    created_at: Timestamp


class Node(Reply):
    class_id: Id
    name: str = Field(examples=["Kiwi"])
    deleted: bool


class Edge(Reply):
    source: Id
    target: Id
    distance: float = Field(description="The Grassmann distance of Eq. 6: 0 for alike.", examples=[0.62])


class Graph(Reply):
    """Each class with its nearest neighbours. A pair is listed once."""

    version: int
    nodes: list[Node]
    edges: list[Edge]
