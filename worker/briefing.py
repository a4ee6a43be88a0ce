"""Everything that a job starts from, read in one snapshot."""

from dataclasses import dataclass

from service.errors import ConflictError
from service.registry import Registry, classes, history, images, jobs, projects, versions
from service.registry.jobs import Claim
from service.registry.ledger import Ledger
from service.registry.outcomes import Outcomes
from service.registry.plans import Plan
from service.registry.tables import Job, Project, Version
from worker.syllabus import Syllabus, draw_up


@dataclass(frozen=True)
class Briefing:
    job: Job
    plan: Plan
    project: Project
    parent: Version | None
    parent_estimate: Outcomes
    syllabus: Syllabus
    #: The version whose classes are the base classes; None when that is the new one.
    base: int | None
    base_classes: frozenset[int]
    names: dict[int, str]
    deleted_classes: frozenset[int]


def read_briefing(registry: Registry, claim: Claim) -> Briefing:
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
        syllabus = draw_up(plan, stored, Ledger.from_bytes(parent.ledger) if parent else Ledger())
        estimate = parent and history.evaluation(session, project, parent.number, "cross_validation").outcomes
        base = parent.base if parent and parent.classes else None
        base_ledger = syllabus.ledger if base is None else versions.ledger(session, project.id, base)
    return Briefing(
        job=job,
        plan=plan,
        project=project,
        parent=parent,
        parent_estimate=Outcomes.from_bytes(estimate) if estimate else Outcomes.none(),
        syllabus=syllabus,
        base=base,
        base_classes=base_ledger.class_ids,
        names={class_id: label.name for class_id, label in labels.items()}
        | (plan.trial.names if plan.trial else {}),
        deleted_classes=frozenset(class_id for class_id, label in labels.items() if label.deleted),
    )
