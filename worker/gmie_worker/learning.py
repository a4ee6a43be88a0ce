"""From a inputs to a draft version: embed, run the session, evaluate."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from gmie_core.method import SessionResult, SessionSettings, State, calibrate, revise_session, run_session
from gmie_core.vision.cores import available_cores
from gmie_service.errors import DamagedError
from gmie_service.registry import versions
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import Finding
from gmie_service.registry.registration import Draft, Measurement
from gmie_worker import evaluation, findings
from gmie_worker.context import Context
from gmie_worker.embedding_cache import PROGRESS, EmbeddingCache
from gmie_worker.evaluation import Result
from gmie_worker.heartbeat import Heartbeat
from gmie_worker.job_inputs import JobInputs
from gmie_worker.metrics import figures
from gmie_worker.selection import Selection

SETTINGS = SessionSettings()
SEED = 0


def make_draft(context: Context, claim: Claim, heartbeat: Heartbeat, inputs: JobInputs) -> Draft:
    selection, parent, trial = inputs.selection, inputs.parent, inputs.plan.trial
    fingerprint = parent.manifest["backbone"]["fingerprint"] if parent and parent.classes else None
    embedder = context.backbones.get(inputs.project.backbone, fingerprint)
    trial_files = {image: file for image, (_, file) in trial.images.items()} if trial else {}
    vectors = EmbeddingCache(context, claim, heartbeat, embedder, trial_files)
    sample = evaluation.choose_sample(selection)
    vectors.require([*selection.new_shots, *sample.folds, *selection.tests, *selection.ledger.negatives])

    previous, found = _load_parent(context, inputs)
    manifest = {
        "format": versions.FORMAT,
        "backbone": embedder.describe(),
        "settings": asdict(SETTINGS),
        "seed": SEED,
    }
    if selection.ledger.shots:
        session = _run_session(selection, previous, vectors, embedder.device)
        heartbeat.advance((1 + PROGRESS) / 2)
        state = session.state
        threads = context.settings.threads or available_cores()
        validation = evaluation.validate(state, selection.ledger.shots, sample.folds, vectors, threads)
        holdout = evaluation.hold_out(selection, state, previous, inputs.deleted_classes, vectors)
        estimate = evaluation.estimate(selection, sample, validation, inputs.parent_estimate)
        manifest |= {"losses": session.losses, "calibration": asdict(calibrate(state, validation))}
        found += findings.outliers(selection, sample, state, validation, inputs.names, vectors)
        found += findings.lookalikes(selection, state, validation, inputs.names)
    else:
        state, holdout, estimate = None, Result.none("holdout"), Result.none("cross_validation")
        manifest |= {"losses": {}, "calibration": None}

    # The old classes' loss is judged on test images if they all have some, even if the new one has none.
    tested = set(selection.tests.values())
    witness = (
        holdout if selection.old_classes <= tested and holdout.comparison.change is not None else estimate
    )
    found += findings.losses(selection, witness, inputs.names)
    veto = None if inputs.plan.mends else findings.veto(witness, inputs.project.max_accuracy_loss)
    if veto:
        found.append(veto)
    if trial:
        found = [_without_trial_ids(finding, trial_files) for finding in found]

    ranked = [holdout, estimate] if tested and tested == selection.ledger.class_ids else [estimate, holdout]
    return Draft(
        parent=inputs.project.active_version,
        base=inputs.base,
        weights=None if state is None or inputs.job.dry_run else state.to_bytes(),
        manifest=manifest,
        ledger=selection.ledger,
        new_class_ids=list(selection.ledger.class_ids - selection.parent.class_ids),
        graph=_graph_arrays(state),
        measurements=[_measurement(result, inputs) for result in ranked],
        findings=found,
        activate=veto is None,
    )


def _load_parent(context: Context, inputs: JobInputs) -> tuple[State | None, list[Finding]]:
    """A parent whose weights are damaged is left behind: the images are enough to start again."""
    parent = inputs.parent
    if parent is None or parent.blob_key is None or parent.checksum is None:
        return None, []
    try:
        return State.from_bytes(context.registry.blobs.get(parent.blob_key, parent.checksum)), []
    except DamagedError as error:
        message = (
            f"Version {parent.number} could not be built on ({error}), so all its images were learned afresh."
        )
        return None, [Finding(kind="notice", message=message)]


def _run_session(
    selection: Selection, previous: State | None, vectors: EmbeddingCache, device: torch.device
) -> SessionResult:
    def examples(shots: Mapping[int, int]) -> tuple[Tensor, Tensor]:
        return vectors.stack(shots), torch.tensor(list(shots.values()))

    if previous is None:
        return run_session(None, *examples(selection.ledger.shots), SETTINGS, seed=SEED, device=device)
    if not selection.only_adds:
        return revise_session(previous, *examples(selection.ledger.shots), SETTINGS, seed=SEED, device=device)
    if selection.new_shots:
        return run_session(previous, *examples(selection.new_shots), SETTINGS, seed=SEED, device=device)
    return SessionResult(previous, {})


def _without_trial_ids(finding: Finding, trial_files: Mapping[int, object]) -> Finding:
    """A dry run's images cannot be fetched afterwards."""
    return finding.model_copy(update={"image_id": None}) if finding.image_id in trial_files else finding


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


def _measurement(result: Result, inputs: JobInputs) -> Measurement:
    classes = len(inputs.selection.ledger.class_ids)
    values = figures(result.kind, classes, result.outcomes, inputs.base_classes, result.comparison)
    return Measurement(result.kind, values, result.outcomes)
