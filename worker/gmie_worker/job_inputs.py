"""Everything that a job starts from, read in one snapshot. A dry run's upload is mixed in here."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from gmie_core.vision.views import Region
from gmie_service.errors import ConflictError
from gmie_service.registry import Registry, classes, history, images, jobs, projects, serving, versions
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import DryRunUpload, Plan
from gmie_service.registry.serving import Serving
from gmie_service.registry.tables import Job, Project, Version
from gmie_service.registry.training_set import TrainingSet
from gmie_worker.selection import Selection, places_after, select_images


@dataclass(frozen=True)
class JobInputs:
    job: Job
    plan: Plan
    project: Project
    #: The active version, how it answers today, and what was stored when it was measured, by kind.
    parent: Version | None
    serving: Serving | None
    parent_figures: dict[str, dict[str, Any]]
    parent_estimate: ImageResults
    #: Those of the new version.
    backbone: str
    region: Region | None
    selection: Selection
    #: The version whose classes are the base classes; None when that is the new one.
    base: int | None
    base_classes: frozenset[int]
    #: By class id: its name, and what the backbone reads for it.
    names: dict[int, str]
    texts: dict[int, str]
    #: Deleted or merged before this job.
    deleted_classes: frozenset[int]
    #: From each class that is merged away, by this job too, to the class that has its images.
    merged: dict[int, int]
    #: How many shots this job's merge hands over without learning them.
    merged_unused: int
    #: Images that have no rows.
    unsaved: DryRunUpload
    #: The job moves, deletes and adds no image, and the parent has learned all that it asks for.
    same_images: bool


def read_job_inputs(registry: Registry, claim: Claim, left_out: Collection[int] = ()) -> JobInputs:
    """The images in `left_out` are treated as if they were not there."""
    with registry.database.read() as session:
        job = jobs.get(session, claim.job_id)
        plan = Plan.model_validate(job.plan)
        unsaved = plan.dry_run_upload or DryRunUpload()
        project = projects.get(session, claim.project_id)
        number = project.active_version
        parent = None if number is None else versions.get(session, project, number)

        labels, details = classes.labels(session, project.id), classes.details(session, project.id)
        names = {class_id: label.name for class_id, label in labels.items()} | unsaved.names
        descriptions = {
            class_id: each.description for class_id, each in details.items()
        } | unsaved.descriptions
        texts = {class_id: descriptions.get(class_id) or name for class_id, name in names.items()}
        earlier_merges = classes.merged(session, project.id)
        merged = {gone: plan.merges.get(into, into) for gone, into in earlier_merges.items()} | plan.merges

        stored = images.places(session, project.id, up_to=job.position)
        if not stored.keys() >= {*plan.moves, *plan.delete_images}:
            raise ConflictError("An earlier job has deleted the image.")
        places = {
            **places_after(plan, stored),
            **{image: place for image, (place, _) in unsaved.images.items()},
        }
        unmoved = places == stored and not plan.retired_classes
        for image in left_out:
            places.pop(image, None)
        selection = select_images(
            plan,
            places,
            TrainingSet.from_bytes(parent.training_set) if parent else TrainingSet(),
            merged,
            {class_id: zlib.crc32(text.encode()) for class_id, text in texts.items()},
        )

        base = parent.base if parent and parent.classes else None
        return JobInputs(
            job=job,
            plan=plan,
            project=project,
            parent=parent,
            serving=serving.read(session, project, parent) if parent else None,
            parent_estimate=history.results(session, project, number, "cross_validation")
            if number
            else ImageResults.none(),
            parent_figures={kind: history.figures(session, project, number, kind) for kind in history.KINDS}
            if number
            else {},
            backbone=plan.backbone or project.backbone,
            region=plan.region if plan.changes_region else project.region,
            selection=selection,
            base=base,
            base_classes=frozenset(versions.shot_counts(session, project.id, base))
            if base
            else selection.training_set.class_ids,
            names=names,
            texts=texts,
            deleted_classes=frozenset(class_id for class_id, label in labels.items() if label.deleted),
            merged=merged,
            merged_unused=sum(
                class_id in plan.merges and role == "shot" and image not in selection.training_set.shots
                for image, (class_id, role) in stored.items()
                if plan.merges
            ),
            unsaved=unsaved,
            same_images=unmoved and _nothing_new(session, plan, parent, selection),
        )


def _nothing_new(session: Session, plan: Plan, parent: Version | None, selection: Selection) -> bool:
    """A test image is in no training set, but ids count up, so the parent's job tells whether it was new."""
    seen_up_to = jobs.get(session, parent.job_id).position if parent else 0
    learned, before = selection.training_set, selection.parent
    return all(image < seen_up_to for image in plan.learn_images) and (learned.shots, learned.negatives) == (
        before.shots,
        before.negatives,
    )
