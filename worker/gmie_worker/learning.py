"""Learns a new version's state from its parent's: embed, and run the session."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gmie_core.method import SessionResult, SessionSettings, State, revise_session, run_session
from gmie_core.method.corrections import MOST_AT_ONCE, REMEMBERED, remember
from gmie_core.method.shots import Shots
from gmie_core.vision.errors import BackboneError, BackboneUnavailableError, CudaFaultError, CudaUnusableError
from gmie_core.vision.runtimes.devices import cuda_faults
from gmie_service.backbones import BackboneChangedError
from gmie_service.errors import DamagedError
from gmie_service.registry.database import in_chunks
from gmie_service.registry.plans import Finding
from gmie_service.registry.training_set import TrainingSet
from gmie_service.weights import Chain, read_chain, state_of
from gmie_worker.context import Context
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.job_inputs import JobInputs

SETTINGS = SessionSettings()
SEED = 0


@dataclass(frozen=True)
class Learned:
    #: None when no class is left.
    state: State | None
    losses: dict[str, list[float]]
    #: The parent's weights, if the state only adds to them.
    extends: Chain
    #: For comparison, with embeddings on its own backbone and region. None when it cannot be loaded.
    parent_state: State | None
    parent_embeddings: EmbeddingCache | None
    findings: list[Finding]


def learn(context: Context, inputs: JobInputs, embeddings: EmbeddingCache) -> Learned:
    selection, training_set = inputs.selection, inputs.selection.training_set
    parent_weights, findings = _read_parent(context, inputs)
    parent_state = state_of(parent_weights) if parent_weights else None
    previous = None if inputs.plan.changes_features else parent_state
    shots = selection.new_shots if previous else training_set.shots
    embeddings.prepare([*shots, *selection.tests, *training_set.negatives])
    with cuda_faults(embeddings.embedder.device):
        session = _run_session(inputs, previous, embeddings) if training_set.shots else None
    if session and previous is None:
        session = replace(session, state=_with_corrections(session.state, training_set, embeddings))

    parent_embeddings = embeddings if previous else _on_parents_features(context, inputs, embeddings)
    return Learned(
        state=session.state if session else None,
        losses=session.losses if session else {},
        extends=parent_weights if previous and selection.only_adds else [],
        parent_state=parent_state if parent_embeddings else None,
        parent_embeddings=parent_embeddings if parent_state else None,
        findings=findings,
    )


def _read_parent(context: Context, inputs: JobInputs) -> tuple[Chain, list[Finding]]:
    """A parent whose weights are damaged is left behind: the images are enough to start again."""
    parent = inputs.parent
    if parent is None or parent.blob_key is None:
        return [], []
    try:
        return read_chain(context.registry, parent), []
    except DamagedError as error:
        message = (
            f"Version {parent.number} could not be built on ({error.__cause__}), "
            "so all its images were learned afresh."
        )
        return [], [Finding(kind="notice", message=message)]


def _on_parents_features(
    context: Context, inputs: JobInputs, embeddings: EmbeddingCache
) -> EmbeddingCache | None:
    """A backbone that no longer loads must not stop the move to another."""
    parent = inputs.parent
    if parent is None or not parent.classes:
        return None
    try:
        embedder = context.backbones.get(parent.backbone, parent.fingerprint)
    except (BackboneUnavailableError, CudaUnusableError, CudaFaultError):
        raise  # it will load later, and the job waits so that it can compare the two
    except (BackboneError, BackboneChangedError):
        return None
    return embeddings.on(embedder, parent.region, inputs.selection.parent.cropped)


def _run_session(inputs: JobInputs, previous: State | None, embeddings: EmbeddingCache) -> SessionResult:
    selection, device = inputs.selection, embeddings.embedder.device
    names = _embed_names(inputs, embeddings, only_changed=previous is not None)
    adds = previous is not None and selection.only_adds
    shots = selection.new_shots if adds else selection.training_set.shots
    if previous and not shots:
        return SessionResult(previous.with_names(names) if names else previous, {})
    examples = embeddings.stack(shots), torch.tensor(list(shots.values())), SETTINGS
    crops = embeddings.crops(shots)
    if previous is None or adds:
        return run_session(previous, *examples, crops=crops, names=names, seed=SEED, device=device)
    asked = set(inputs.plan.learn_images)
    corrected = [row for row, image in enumerate(shots) if image in asked]
    return revise_session(
        previous,
        *examples,
        crops=crops,
        names=names,
        merged=inputs.merged,
        corrected=corrected,
        seed=SEED,
        device=device,
    )


def _with_corrections(state: State, training_set: TrainingSet, embeddings: EmbeddingCache) -> State:
    """A state that was learned afresh must still answer the corrected photos rightly."""
    for images in in_chunks(sorted(training_set.corrected)[-REMEMBERED:], MOST_AT_ONCE):
        labels = torch.tensor([training_set.shots[image] for image in images])
        shots, rows = Shots.checked(embeddings.stack(images), labels, None, None), torch.arange(len(images))
        state = replace(state, corrections=remember(state, shots, rows))
    return state


def _embed_names(inputs: JobInputs, embeddings: EmbeddingCache, *, only_changed: bool) -> dict[int, Tensor]:
    """The state keeps the names that it has read, so only new names and descriptions are embedded."""
    read = inputs.selection.parent.texts if only_changed else {}
    class_ids = [id_ for id_, text in inputs.selection.training_set.texts.items() if read.get(id_) != text]
    rows = embeddings.embedder.embed_names([inputs.texts[id_] for id_ in class_ids]) if class_ids else None
    return {} if rows is None else dict(zip(class_ids, rows, strict=True))
