"""Versions: their manifests and graphs, rollback and export."""

from dataclasses import replace
from functools import cache
from itertools import accumulate, starmap
from typing import Any

import anyio
from fastapi import Response
from sqlalchemy.orm import Session

from gmie_service.activation import activate
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page, VersionNumber, binary_reply
from gmie_service.api.schemas.jobs import ActivatedVersion
from gmie_service.api.schemas.versions import Edge, Graph, Node, Version, VersionClass
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import classes, projects, versions
from gmie_service.registry.training_set import unpack_shot_counts

#: A manifest lists its classes, so a page of large ones ends before `limit`.
MAX_CLASSES_IN_PAGE = 10_000

router = guarded_router(f"{PROJECT}/versions", "versions")


def _described(session: Session, project_id: str, first: int, last: int) -> list[dict[str, Any]]:
    active = projects.get(session, project_id).active_version
    labels = classes.labels(session, project_id)

    @cache  # most classes are the same from one version to the next
    def described_class(class_id: int, shots: int) -> VersionClass:
        return VersionClass(id=class_id, images=shots, **labels[class_id]._asdict())

    return [
        {
            "version": version.number,
            "parent": version.parent,
            "active": version.number == active,
            "pruned": version.pruned,
            "job_id": job.id,
            "kind": job.kind,
            "summary": (job.details or {}).get("summary"),
            "classes": list(starmap(described_class, unpack_shot_counts(version.shot_counts).items())),
            "checksum": version.checksum,
            "size": version.size,
            "created_at": version.created_at,
            **version.manifest,
        }
        for version, job in versions.with_jobs(session, project_id, first, last)
    ]


@router.get("", openapi_extra=needs("teach"))
def list_versions(service: TheService, project: TheProject, paging: ThePaging) -> Page[Version]:
    """Oldest first."""
    with service.database.read() as session:
        sizes = versions.class_counts(session, project.id, paging.number, paging.fetch)
        fitting = sum(total <= MAX_CLASSES_IN_PAGE for total in accumulate(sizes.values()))
        numbers, cursor = replace(paging, limit=max(1, min(paging.limit, fitting))).cut(list(sizes), int)
        return Page[Version].of(
            _described(session, project.id, numbers[0], numbers[-1]) if numbers else [], cursor
        )


@router.get("/{number}", openapi_extra=needs("teach"))
def get_version(service: TheService, project: TheProject, number: VersionNumber) -> Version:
    with service.database.read() as session:
        versions.get(session, project, number)
        return Version.model_validate(*_described(session, project.id, number, number))


@router.get("/{number}/graph", openapi_extra=needs("teach"))
def get_graph(service: TheService, project: TheProject, number: VersionNumber) -> Graph:
    """The snapshot of the neighbourhood graph."""
    with service.database.read() as session:
        graph = versions.graph(session, versions.get(session, project, number))
        labels = classes.labels(session, project.id)
    ids = graph["class_ids"].tolist()
    distances = {
        (min(row, column), max(row, column)): distance
        for row, (columns, values) in enumerate(
            zip(graph["neighbours"].tolist(), graph["distances"].tolist(), strict=True)
        )
        for column, distance in zip(columns, values, strict=True)
    }
    return Graph(
        version=number,
        nodes=[Node(class_id=id_, **labels[id_]._asdict()) for id_ in ids],
        edges=[
            Edge(source=ids[a], target=ids[b], distance=distance) for (a, b), distance in distances.items()
        ],
    )


@router.post("/{number}/activate", openapi_extra=needs("teach"))
def activate_version(service: TheService, project: TheProject, number: VersionNumber) -> ActivatedVersion:
    """Roll back or forward. What was taught after that version stays stored, and can be restored."""
    findings = activate(service.registry, service.backbones, project, number)
    return ActivatedVersion.model_validate(
        {**dict(get_version(service, project, number)), "findings": findings}
    )


@router.get("/{number}/export", openapi_extra=needs("teach"), **binary_reply("application/octet-stream"))
async def export_version(service: TheService, project: TheProject, number: VersionNumber) -> Response:
    """One ONNX file with the preprocessing, the backbone, the head, the labels and the unknown threshold."""

    def export() -> bytes:
        from gmie_core.vision.tools.export import export_classifier

        model = service.models.get(project, number)
        with service.database.read() as session:
            region = versions.get(session, project, number).region
        metadata = {"project": project.name, "version": str(number)}
        return export_classifier(model.embedder, model.head, list(model.names.values()), metadata, region)

    data = await anyio.to_thread.run_sync(export, limiter=service.torch_threads)
    headers = {"Content-Disposition": f'attachment; filename="{project.name}-v{number}.onnx"'}
    return Response(data, media_type="application/octet-stream", headers=headers)
