"""From a briefing to a draft version: embed, run the session, evaluate."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from gmie_core.method import SessionResult, SessionSettings, State, calibrate, revise_session, run_session
from gmie_core.vision.cores import available_cores
from service.errors import DamagedError
from service.registry import versions
from service.registry.jobs import Claim
from service.registry.plans import Finding
from service.registry.registration import Draft, Measurement
from worker import evaluation, findings
from worker.briefing import Briefing
from worker.context import Context
from worker.evaluation import Result
from worker.figures import figures
from worker.heartbeat import Heartbeat
from worker.syllabus import Syllabus
from worker.vectors import PROGRESS, Vectors

SETTINGS = SessionSettings()
SEED = 0


def make_draft(context: Context, claim: Claim, heartbeat: Heartbeat, briefing: Briefing) -> Draft:
    syllabus, parent, trial = briefing.syllabus, briefing.parent, briefing.plan.trial
    fingerprint = parent.manifest["backbone"]["fingerprint"] if parent and parent.classes else None
    embedder = context.backbones.get(briefing.project.backbone, fingerprint)
    trial_files = {image: file for image, (_, file) in trial.images.items()} if trial else {}
    vectors = Vectors(context, claim, heartbeat, embedder, trial_files)
    sample = evaluation.choose_sample(syllabus)
    vectors.require([*syllabus.new_shots, *sample.folds, *syllabus.tests, *syllabus.ledger.negatives])

    previous, found = _load_parent(context, briefing)
    manifest = {
        "format": versions.FORMAT,
        "backbone": embedder.describe(),
        "settings": asdict(SETTINGS),
        "seed": SEED,
    }
    if syllabus.ledger.shots:
        session = _run_session(syllabus, previous, vectors, embedder.device)
        heartbeat.advance((1 + PROGRESS) / 2)
        state = session.state
        threads = context.settings.threads or available_cores()
        validation = evaluation.validate(state, syllabus.ledger.shots, sample.folds, vectors, threads)
        holdout = evaluation.hold_out(syllabus, state, previous, briefing.deleted_classes, vectors)
        estimate = evaluation.estimate(syllabus, sample, validation, briefing.parent_estimate)
        manifest |= {"losses": session.losses, "calibration": asdict(calibrate(state, validation))}
        found += findings.outliers(syllabus, sample, state, validation, briefing.names, vectors)
        found += findings.lookalikes(syllabus, state, validation, briefing.names)
    else:
        state, holdout, estimate = None, Result.none("holdout"), Result.none("cross_validation")
        manifest |= {"losses": {}, "calibration": None}

    # The old classes' loss is judged on test images if they all have some, even if the new one has none.
    tested = set(syllabus.tests.values())
    witness = (
        holdout if syllabus.old_classes <= tested and holdout.comparison.change is not None else estimate
    )
    found += findings.losses(syllabus, witness, briefing.names)
    veto = None if briefing.plan.mends else findings.veto(witness, briefing.project.max_accuracy_loss)
    if veto:
        found.append(veto)
    if trial:
        found = [_without_trial_ids(finding, trial_files) for finding in found]

    ranked = [holdout, estimate] if tested and tested == syllabus.ledger.class_ids else [estimate, holdout]
    return Draft(
        parent=briefing.project.active_version,
        base=briefing.base,
        weights=None if state is None or briefing.job.dry_run else state.to_bytes(),
        manifest=manifest,
        ledger=syllabus.ledger,
        new_class_ids=list(syllabus.ledger.class_ids - syllabus.parent.class_ids),
        graph=_graph_arrays(state),
        measurements=[_measurement(result, briefing) for result in ranked],
        findings=found,
        activate=veto is None,
    )


def _load_parent(context: Context, briefing: Briefing) -> tuple[State | None, list[Finding]]:
    """A parent whose weights are damaged is left behind: the images are enough to start again."""
    parent = briefing.parent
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
    syllabus: Syllabus, previous: State | None, vectors: Vectors, device: torch.device
) -> SessionResult:
    def examples(shots: Mapping[int, int]) -> tuple[Tensor, Tensor]:
        return vectors.stack(shots), torch.tensor(list(shots.values()))

    if previous is None:
        return run_session(None, *examples(syllabus.ledger.shots), SETTINGS, seed=SEED, device=device)
    if not syllabus.only_adds:
        return revise_session(previous, *examples(syllabus.ledger.shots), SETTINGS, seed=SEED, device=device)
    if syllabus.new_shots:
        return run_session(previous, *examples(syllabus.new_shots), SETTINGS, seed=SEED, device=device)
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


def _measurement(result: Result, briefing: Briefing) -> Measurement:
    classes = len(briefing.syllabus.ledger.class_ids)
    values = figures(result.kind, classes, result.outcomes, briefing.base_classes, result.comparison)
    return Measurement(result.kind, values, result.outcomes)
