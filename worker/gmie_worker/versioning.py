"""A job that makes a version: learn, measure, decide whether to activate, register."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from gmie_core.method import State
from gmie_core.vision.cores import available_cores
from gmie_core.vision.embedding import Embedder
from gmie_service.errors import DamagedError
from gmie_service.registry import versions
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import Finding
from gmie_service.registry.registration import (
    Draft,
    ParentMovedError,
    finish_without_version,
    register,
)
from gmie_service.weights import Chain, extended, load_state
from gmie_worker import measuring, notices
from gmie_worker.context import Context
from gmie_worker.embedding_cache import PROGRESS, EmbeddingCache, UnreadableImagesError
from gmie_worker.heartbeat import Heartbeat
from gmie_worker.job_images import JobImages
from gmie_worker.job_inputs import JobInputs, read_job_inputs
from gmie_worker.learning import SEED, SETTINGS, learn

#: The progress bar once the session has run.
LEARNED = (1 + PROGRESS) / 2


def make_version(context: Context, claim: Claim, heartbeat: Heartbeat) -> None:
    """Starts again if another version is activated meanwhile, or without old images that cannot be read."""
    left_out: dict[int, Finding] = {}
    while True:
        inputs = read_job_inputs(context.registry, claim, left_out)
        try:
            return _make_version(context, claim, heartbeat, inputs, list(left_out.values()))
        except ParentMovedError:
            continue
        except UnreadableImagesError as error:
            # A job does not succeed without what it was asked to learn.
            asked = inputs.plan.changes_features or error.causes.keys() & inputs.plan.learn_images
            if asked or error.causes.keys() <= left_out.keys():
                raise
            left_out |= notices.unreadable(error)


def _make_version(
    context: Context, claim: Claim, heartbeat: Heartbeat, inputs: JobInputs, left_out: Sequence[Finding]
) -> None:
    registry, plan, parent, selection = context.registry, inputs.plan, inputs.parent, inputs.selection
    fingerprint = parent.fingerprint if parent and parent.classes and plan.backbone is None else None
    embedder = context.backbones.get(inputs.backbone, fingerprint)
    if _changes_nothing(inputs, embedder):
        number, unchanged = inputs.project.active_version, notices.unchanged(inputs)
        return finish_without_version(registry, claim, number, inputs.backbone, inputs.region, unchanged)

    images = JobImages(registry, claim, inputs)
    embeddings = EmbeddingCache(images, heartbeat, embedder, inputs.region, selection.training_set.cropped)
    learned = learn(context, inputs, embeddings)
    heartbeat.advance(LEARNED)
    measured = measuring.measure(inputs, learned, embeddings, context.settings.threads or available_cores())
    # What was moved or deleted cannot stay in the active version, whatever that costs.
    veto = None if plan.has_edits else measuring.veto(inputs, measured)

    findings = [
        *left_out[: notices.MAX_OF_A_KIND],
        *learned.findings,
        *notices.class_changes(inputs),
        *notices.unused_after_merge(inputs),
        *measured.findings,
    ]
    draft = Draft(
        parent=inputs.project.active_version,
        base=inputs.base,
        weights=extended(inputs.project.id, learned.extends, learned.state) if learned.state else [],
        manifest={
            "format": versions.FORMAT,
            "backbone": embedder.describe() | {"name": inputs.backbone},
            "region": inputs.region,
            "settings": asdict(SETTINGS),
            "seed": SEED,
            "losses": learned.losses,
            "calibration": measured.calibration,
        },
        training_set=selection.training_set,
        new_class_ids=list(selection.training_set.class_ids - selection.parent.class_ids),
        graph=_graph_arrays(learned.state),
        measurements=measured.measurements,
        report_before=measured.report_before,
        findings=notices.with_files([*findings, *([veto] if veto else [])], inputs, images),
        activate=veto is None,
        rewritten=_without_deleted_classes(context, heartbeat, inputs),
    )
    return register(registry, claim, plan, draft, dry_run=inputs.job.dry_run)


def _changes_nothing(inputs: JobInputs, embedder: Embedder) -> bool:
    """A restore always makes a version: it is also the way past damaged weights, and to a new description."""
    parent, features = inputs.parent, (inputs.backbone, embedder.fingerprint, inputs.region)
    same_features = parent is None or (parent.backbone, parent.fingerprint, parent.region) == features
    return same_features and inputs.same_images and not inputs.plan.learn_classes


def _without_deleted_classes(
    context: Context, heartbeat: Heartbeat, inputs: JobInputs
) -> Iterator[tuple[int, Chain]]:
    """A class's mean is its photo's embedding if it has only one, so older weights must lose it too."""
    deleted = set(inputs.plan.delete_classes)
    if not deleted:
        return
    deleted |= {source for source, target in inputs.merged.items() if target in deleted}
    with context.registry.database.read() as session:
        holding = versions.holding(session, inputs.project.id, deleted)
    chain: Chain = []
    for done, version in enumerate(holding):
        heartbeat.advance(LEARNED + (1 - LEARNED) * done / len(holding))
        # One that builds on no other can have lost images, so it starts a chain of its own again.
        follows = done > 0 and version.parent == holding[done - 1].number and version.weights_bases
        earlier, chain = chain if follows else [], []
        with suppress(DamagedError):  # weights that cannot be read stay as they are
            if state := load_state(context.registry, version).without_classes(deleted):
                chain = extended(inputs.project.id, earlier, state)
            yield version.number, chain


def _graph_arrays(state: State | None) -> dict[str, np.ndarray]:
    if state is None:
        return {
            "class_ids": np.empty(0, np.int64),
            "neighbours": np.empty((0, 0), np.int32),
            "distances": np.empty((0, 0), np.float32),
        }
    return {
        "class_ids": state.class_ids.numpy(),
        "neighbours": state.graph.neighbours.int().numpy(),
        "distances": state.graph.distances.float().numpy(),
    }
