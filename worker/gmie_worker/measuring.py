"""Measures a new version, and decides whether it may be activated."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from operator import attrgetter
from typing import Any

from gmie_core.method import State, calibrate
from gmie_service.accuracy import ancestry
from gmie_service.accuracy.holdout import measure_tests
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.plans import Finding
from gmie_service.registry.registration import Measurement
from gmie_service.registry.serving import Serving
from gmie_worker import findings, losses
from gmie_worker.comparison import Comparison, Pair, compare, old_classes
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.evaluation import Candidate, Sample, estimate
from gmie_worker.job_inputs import JobInputs
from gmie_worker.learning import Learned
from gmie_worker.metrics import figures


@dataclass(frozen=True)
class Measured:
    #: The preferred kind first.
    measurements: list[Measurement]
    calibration: dict[str, Any] | None = None
    findings: list[Finding] = field(default_factory=list)
    comparison: Comparison = field(default_factory=Comparison)
    #: The parent's figures of the preferred kind, on the same images of its classes.
    report_before: dict[str, Any] | None = None


def measure(inputs: JobInputs, learned: Learned, embeddings: EmbeddingCache, threads: int) -> Measured:
    if learned.state is None:
        empty = ("cross_validation", "holdout")
        return Measured([_measurement(inputs, kind, ImageResults.none(), Pair.none()) for kind in empty])
    selection, shots = inputs.selection, inputs.selection.training_set.shots
    new, parent = _uncalibrated(inputs, learned.state, embeddings), _parent(inputs, learned)
    with ThreadPoolExecutor(1) as aside:
        if parent and threads > 1:  # choosing the sample, and an odd number of folds, leave a core free
            aside.map(attrgetter("scorer"), [parent.state, new.state])
        sample = Sample.choose(selection, embeddings)
        validation = new.validate(sample, threads)
    calibration = calibrate(learned.state, validation, unrelated=embeddings.embedder.unrelated)
    new = replace(new, serving=replace(new.serving, calibration=asdict(calibration)))
    estimated = estimate(sample, validation, calibration)
    holdout = measure_tests(
        new.head, selection.tests, embeddings.stack(selection.tests), shots, embeddings.signatures
    )

    comparison = Comparison()
    if parent:
        comparison = compare(inputs, parent, new, sample, holdout.results, estimated, threads)
    elif inputs.plan.changes_features:  # the parent's backbone did not load here
        comparison = Comparison(old_classes(inputs), unchecked=old_classes(inputs))

    tested = set(holdout.results.actual[holdout.results.counted].tolist())
    one_scene = set(sample.shots.values()).difference(validation.labels[validation.estimated].tolist())
    shared = {
        "served_change": comparison.served_change(inputs.project.strictness),
        "copies": len(holdout.copies),
    }
    kinds = [
        ("holdout", holdout.results, comparison.tests, 0),
        ("cross_validation", estimated, comparison.held_out_shots, len(one_scene)),
    ]
    if tested != selection.training_set.class_ids:
        kinds.reverse()
    measurements = [
        _measurement(inputs, kind, results, pair, one_scene_classes=left_out, **shared)
        for kind, results, pair, left_out in kinds
    ]
    kind, _, pair, _ = kinds[0]
    before = None
    if parent:
        classes = len(parent.serving.class_ids)
        before = figures(kind, classes, pair.before, inputs.base_classes, inputs.project.strictness)
    found = [
        *findings.copies(inputs, holdout, embeddings),
        *findings.out_of_place(inputs, sample, validation, holdout, calibration, embeddings),
        *findings.confusions(inputs, sample, validation, holdout, calibration, embeddings),
        *findings.one_scene(inputs, one_scene - tested),
        *losses.warnings(inputs, comparison),
    ]
    return Measured(measurements, new.serving.calibration, found, comparison, before)


def veto(inputs: JobInputs, measured: Measured) -> Finding | None:
    return losses.veto(inputs, measured.comparison)


def _uncalibrated(inputs: JobInputs, state: State, embeddings: EmbeddingCache) -> Candidate:
    learned = inputs.selection.training_set
    serving = Serving(
        learned.class_ids, frozenset(), sorted(learned.negatives), inputs.project.strictness, None
    )
    return Candidate(state, serving, embeddings)


def _parent(inputs: JobInputs, learned: Learned) -> Candidate | None:
    """None where it cannot be run. With damaged weights it answers nothing, and has nothing to lose."""
    state, embeddings, serving = learned.parent_state, learned.parent_embeddings, inputs.serving
    if state is None or embeddings is None or serving is None or not serving.class_ids:
        return None
    as_learned = embeddings.on(embeddings.embedder, embeddings.region, inputs.selection.parent.cropped)
    return Candidate(state, serving, as_learned)


def _measurement(inputs: JobInputs, kind: str, results: ImageResults, pair: Pair, **more: Any) -> Measurement:
    classes = len(inputs.selection.training_set.class_ids)
    values = figures(kind, classes, results, inputs.base_classes, inputs.project.strictness)
    values |= {
        "old_class_change": pair.change if classes > 1 else None,
        "ancestry": ancestry.extended(
            inputs.parent_figures.get(kind, {}).get("ancestry"), values["accuracy"]
        ),
    }
    return Measurement(kind, values | more, results)
