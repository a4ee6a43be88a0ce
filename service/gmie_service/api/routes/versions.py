"""Versions: their manifests and graphs, rollback and export."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

import anyio
from fastapi import Response

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page, VersionNumber, binary_reply
from gmie_service.api.schemas.versions import Edge, Graph, Node, Version, VersionClass
from gmie_service.api.state import TheProject, TheService
from gmie_service.errors import ConflictError, DamagedError
from gmie_service.inference.models import read_weights
from gmie_service.registry import classes, projects, tables, versions
from gmie_service.registry.classes import Label
from gmie_service.registry.training_set import TrainingSet

#: A manifest lists its classes, so a page of large ones ends before `limit`.
MAX_CLASSES_IN_PAGE = 50_000

router = guarded_router(f"{PROJECT}/versions", "versions")


def _manifest(project: tables.Project, version: tables.Version, labels: Mapping[int, Label]) -> Version:
    shots = Counter(TrainingSet.from_bytes(version.ledger).shots.values())
    return Version(
        version=version.number,
        parent=version.parent,
        active=version.number == project.active_version,
        pruned=version.pruned,
        job_id=version.job_id,
        classes=[VersionClass(id=id_, images=shots[id_], **labels[id_]._asdict()) for id_ in sorted(shots)],
        checksum=version.checksum,
        size=version.size,
        created_at=version.created_at,
        **version.manifest,
    )


@router.get("", openapi_extra=needs("teach"))
def list_versions(service: TheService, project: TheProject, paging: ThePaging) -> Page[Version]:
    """Oldest first."""
    with service.database.read() as session:
        project = projects.get(session, project.id)
        fetched = versions.listed(session, project.id, paging.number, paging.fetch)
        fitting = sum(total <= MAX_CLASSES_IN_PAGE for total in accumulate(each.classes for each in fetched))
        paging = replace(paging, limit=max(1, min(paging.limit, fitting)))
        found, cursor = paging.cut(fetched, lambda version: version.number)
        labels = classes.labels(session, project.id)
        return Page[Version].of([_manifest(project, version, labels) for version in found], cursor)


@router.get("/{number}", openapi_extra=needs("teach"))
def get_version(service: TheService, project: TheProject, number: VersionNumber) -> Version:
    with service.database.read() as session:
        project = projects.get(session, project.id)
        return _manifest(project, versions.get(session, project, number), classes.labels(session, project.id))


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
def activate_version(service: TheService, project: TheProject, number: VersionNumber) -> Version:
    """Roll back or forward. What was taught after that version stays stored, and can be restored."""
    with service.database.read() as session:
        version = versions.get_unpruned(session, project, number)
    if version.classes:
        try:
            read_weights(service.registry, version)
        except DamagedError as error:
            raise ConflictError(str(error)) from error
    with service.database.write() as session:
        versions.activate(session, projects.get(session, project.id, lock=True), number)
    return get_version(service, project, number)


@router.get("/{number}/export", openapi_extra=needs("teach"), **binary_reply("application/octet-stream"))
async def export_version(service: TheService, project: TheProject, number: VersionNumber) -> Response:
    """One ONNX file with the preprocessing, the backbone, the head, the labels and the unknown threshold."""

    def export() -> bytes:
        from gmie_core.vision.export import export_classifier

        model = service.models.get(project, number)
        metadata = {"project": project.name, "version": str(number)}
        return export_classifier(model.embedder, model.head, list(model.names.values()), metadata)

    data = await anyio.to_thread.run_sync(export, limiter=service.torch_threads)
    headers = {"Content-Disposition": f'attachment; filename="{project.name}-v{number}.onnx"'}
    return Response(data, media_type="application/octet-stream", headers=headers)
