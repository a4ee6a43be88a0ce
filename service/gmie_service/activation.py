"""Activating a version by hand, and saying which classes stop answering."""

from collections.abc import Iterator, Mapping, Set

from sqlalchemy.orm import Session

from gmie_service.backbones import Backbones
from gmie_service.errors import ConflictError, DamagedError
from gmie_service.registry import Registry, classes, projects, versions
from gmie_service.registry.classes import Label
from gmie_service.registry.names import quoted
from gmie_service.registry.plans import Finding
from gmie_service.registry.tables import Project
from gmie_service.weights import load_state

MAX_NAMED_CLASSES = 100


def activate(registry: Registry, backbones: Backbones, project: Project, number: int) -> list[Finding]:
    """Refuses a version that could not answer, because that would stop all predictions."""
    with registry.database.read() as session:
        version = versions.get_unpruned(session, project, number)
    try:
        load_state(registry, version)
    except DamagedError as error:
        raise ConflictError(str(error), code="damaged_version") from error
    backbones.get(version.backbone, version.fingerprint)

    with registry.database.write() as session:
        project = projects.get(session, project.id, lock=True)
        findings = _classes_that_stop(session, project, number)
        versions.activate(session, project, versions.get_unpruned(session, project, number))
    return findings


def _classes_that_stop(session: Session, project: Project, number: int) -> list[Finding]:
    labels = classes.labels(session, project.id)
    living = {class_id for class_id, label in labels.items() if not label.deleted}
    learned = versions.shot_counts(session, project.id, number).keys()
    answered = versions.shot_counts(session, project.id, project.active_version).keys() & living
    findings = list(_gone_since(number, learned, living, labels, classes.merged(session, project.id)))
    if left := sorted(answered - learned):
        names = quoted([labels[each].name for each in left], MAX_NAMED_CLASSES)
        message = f"Version {number} does not know {names}. Restore a class to learn it again."
        findings.append(Finding(kind="class_left", message=message, class_ids=left))
    return findings


def _gone_since(
    number: int, learned: Set[int], living: Set[int], labels: Mapping[int, Label], merged: Mapping[int, int]
) -> Iterator[Finding]:
    for gone in sorted(learned - living):
        message = f"'{labels[gone].name}' was deleted or merged after version {number}, and stays gone."
        if (target := merged.get(gone)) in living and target is not None:
            message = (
                f"'{labels[gone].name}' was merged into '{labels[target].name}' after version {number}, "
                f"which does not know its photos by that name. The next job learns them."
            )
        yield Finding(kind="class_left", message=message, class_ids=[gone])
