"""Measures a new version, and decides whether it may be activated."""

from dataclasses import asdict, dataclass
from typing import Any

from gmie_core.method import calibrate
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.plans import Finding
from gmie_service.registry.registration import Measurement
from gmie_worker import evaluation, findings
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.evaluation import Result
from gmie_worker.job_inputs import JobInputs
from gmie_worker.learning import Learned
from gmie_worker.metrics import figures


@dataclass(frozen=True)
class Measured:
    #: The preferred kind first.
    measurements: list[Measurement]
    calibration: dict[str, Any] | None
    findings: list[Finding]
    #: What the old classes' loss is judged on.
    witness: Result


def measure(inputs: JobInputs, learned: Learned, embeddings: EmbeddingCache, threads: int) -> Measured:
    selection, state = inputs.selection, learned.state
    found: list[Finding] = []
    holdout, estimate, calibration = Result.none("holdout"), Result.none("cross_validation"), None
    if state is not None:
        sample = evaluation.choose_sample(selection)
        parent = learned.parent_state if learned.parent_embeddings is embeddings else None
        before = inputs.parent_results.get("cross_validation", ImageResults.none())
        validation = evaluation.validate(
            state, selection.training_set.shots, sample.folds, embeddings, threads
        )
        holdout = evaluation.hold_out(selection, state, parent, inputs.deleted_classes, embeddings)
        estimate = evaluation.estimate(selection, sample, validation, before)
        calibration = asdict(calibrate(state, validation))
        found += findings.outliers(selection, sample, state, validation, inputs.names, embeddings)
        found += findings.lookalikes(selection, state, validation, inputs.names)

    tested, class_ids = set(selection.tests.values()), selection.training_set.class_ids
    compared = selection.old_classes <= tested and holdout.comparison.change is not None
    witness = holdout if compared else estimate
    found += findings.losses(selection, witness, inputs.names)
    ranked = [holdout, estimate] if tested and tested == class_ids else [estimate, holdout]
    measurements = [
        Measurement(
            each.kind,
            figures(each.kind, len(class_ids), each.outcomes, inputs.base_classes, each.comparison),
            each.outcomes,
        )
        for each in ranked
    ]
    return Measured(measurements, calibration, found, witness)


def veto(inputs: JobInputs, measured: Measured) -> Finding | None:
    return findings.veto(measured.witness, inputs.project.max_accuracy_loss)
