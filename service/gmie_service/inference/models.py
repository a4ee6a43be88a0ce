"""Versions, loaded to answer with. The database says which is active; this only remembers the last few."""

import threading
from collections import OrderedDict, defaultdict
from dataclasses import dataclass

import numpy as np
import torch

from gmie_core.method import Calibration, Head, State
from gmie_core.vision.embedding import Embedder
from gmie_service.backbones import Backbones
from gmie_service.errors import ConflictError, DamagedError
from gmie_service.registry import Registry, classes, images, versions
from gmie_service.registry.tables import Project, Version
from gmie_service.registry.training_set import TrainingSet

#: Besides each project's active version.
MAX_OTHER_MODELS = 4
MAX_PROJECTS = 256


@dataclass(frozen=True)
class Model:
    project_id: str
    version: int
    #: The project's revision and strictness when it was loaded.
    stamp: tuple[int, float]
    embedder: Embedder
    head: Head
    #: Class id to name, in the order of the head's columns.
    names: dict[int, str]
    class_ids: list[int]


def read_weights(registry: Registry, version: Version) -> bytes:
    try:
        return registry.blobs.get(str(version.blob_key), str(version.checksum))
    except DamagedError as error:
        raise DamagedError(
            f"Version {version.number} cannot be used: {error}. Activate another version, or "
            "restore any class, which learns the stored images afresh."
        ) from error


class Models:
    def __init__(self, registry: Registry, backbones: Backbones) -> None:
        self._registry, self._backbones = registry, backbones
        self._active: OrderedDict[str, Model] = OrderedDict()
        self._others: OrderedDict[tuple[str, int], Model] = OrderedDict()
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def cached(self, project: Project, number: int | None) -> Model | None:
        """Never blocks. `project` must be fresh from the database; `number` None is its active version."""
        number = number or project.active_version or 0
        for model in (self._active.get(project.id), self._others.get((project.id, number))):
            if model and (model.version, model.stamp) == (number, _stamp(project)):
                return model
        return None

    def get(self, project: Project, number: int | None) -> Model:
        with self._loading[project.id]:
            if model := self.cached(project, number):
                return model
            model = self._load(project, number or project.active_version)
            if model.version == project.active_version:
                _remember(self._active, project.id, model, MAX_PROJECTS)
            else:
                _remember(self._others, (project.id, model.version), model, MAX_OTHER_MODELS)
            return model

    def _load(self, project: Project, number: int | None) -> Model:
        untaught = f"Teach one with POST /v1/projects/{project.name}/classes."
        if number is None:
            raise ConflictError(f"Project '{project.name}' has no class yet. {untaught}")
        with self._registry.database.read() as session:
            version = versions.get_unpruned(session, project, number)
            fingerprint = version.manifest["backbone"]["fingerprint"]
            ledger = TrainingSet.from_bytes(version.ledger)
            labels = classes.labels(session, project.id)
            still_negative = images.with_role(session, project.id, "negative") if ledger.negatives else {}
            negatives = images.load_embeddings(session, fingerprint, ledger.negatives & still_negative.keys())
        deleted = {class_id for class_id in ledger.class_ids if labels[class_id].deleted}
        if deleted == ledger.class_ids:
            raise ConflictError(f"Version {number} of project '{project.name}' has no class left. {untaught}")
        head = Head(
            State.from_bytes(read_weights(self._registry, version)),
            Calibration(**version.manifest["calibration"]),
            negatives=torch.from_numpy(np.array(list(negatives.values()))) if negatives else None,
            strictness=project.strictness,
            exclude=deleted,
        )
        class_ids = head.class_ids.tolist()
        return Model(
            project_id=project.id,
            version=number,
            stamp=_stamp(project),
            embedder=self._backbones.get(project.backbone, fingerprint),
            head=head,
            names={class_id: labels[class_id].name for class_id in class_ids},
            class_ids=class_ids,
        )


def _stamp(project: Project) -> tuple[int, float]:
    return project.revision, project.strictness


def _remember(cache: OrderedDict, key: object, model: Model, capacity: int) -> None:
    cache[key] = model
    cache.move_to_end(key)
    if len(cache) > capacity:
        cache.popitem(last=False)
