"""Everything that a job starts from, read in one snapshot."""

from dataclasses import dataclass

from gmie_service.errors import ConflictError
from gmie_service.registry import Registry, classes, history, images, jobs, projects, versions
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import Plan
from gmie_service.registry.tables import Job, Project, Version
from gmie_service.registry.training_set import TrainingSet
from gmie_worker.selection import Selection, select_images


@dataclass(frozen=True)
class JobInputs:
    job: Job
    plan: Plan
    project: Project
    parent: Version | None
    parent_estimate: ImageResults
    selection: Selection
    #: The version whose classes are the base classes; None when that is the new one.
    base: int | None
    base_classes: frozenset[int]
    names: dict[int, str]
    deleted_classes: frozenset[int]


def read_job_inputs(registry: Registry, claim: Claim) -> JobInputs:
    with registry.database.read() as session:
        job = jobs.get(session, claim.job_id)
        plan = Plan.model_validate(job.plan)
        project = projects.get(session, claim.project_id)
        parent = (
            None if project.active_version is None else versions.get(session, project, project.active_version)
        )
        stored = images.places(session, project.id, up_to=job.position)
        labels = classes.labels(session, project.id)
        if not stored.keys() >= {*plan.moves, *plan.delete_images}:
            raise ConflictError("An earlier job has deleted the image.")
        selection = select_images(
            plan, stored, TrainingSet.from_bytes(parent.ledger) if parent else TrainingSet()
        )
        estimate = parent and history.evaluation(session, project, parent.number, "cross_validation").outcomes
        base = parent.base if parent and parent.classes else None
        base_ledger = selection.ledger if base is None else versions.ledger(session, project.id, base)
    return JobInputs(
        job=job,
        plan=plan,
        project=project,
        parent=parent,
        parent_estimate=ImageResults.from_bytes(estimate) if estimate else ImageResults.none(),
        selection=selection,
        base=base,
        base_classes=base_ledger.class_ids,
        names={class_id: label.name for class_id, label in labels.items()}
        | (plan.trial.names if plan.trial else {}),
        deleted_classes=frozenset(class_id for class_id, label in labels.items() if label.deleted),
    )
