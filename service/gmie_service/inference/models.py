"""Versions, loaded to answer with. The database says which is active; this only remembers the last few."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gmie_core.method import Head
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import Region
from gmie_service import stored_embeddings
from gmie_service.backbones import Backbones
from gmie_service.errors import ConflictError
from gmie_service.registry import Registry, classes, projects, serving, versions
from gmie_service.registry.tables import Project
from gmie_service.served import build_head
from gmie_service.weights import load_state

#: Besides each project's active version.
MAX_OTHER_MODELS = 4
MAX_PROJECTS = 256
#: How long a version that is not active stays loaded, with its backbone.
OTHER_MODEL_SECONDS = 300


@dataclass(frozen=True, eq=False)
class Model:
    project_id: str
    version: int
    #: Changes with all that changes the answers.
    stamp: str
    backbone: str
    embedder: Embedder
    region: Region | None
    head: Head
    #: Class id to name, in the order of the head's columns.
    names: dict[int, str]
    class_ids: list[int]
    metadata: dict[int, dict[str, Any] | None]
    #: Empty when no class has a group. Otherwise each class without one has a None of its own.
    groups: list[str | None]
    #: [C], the place in `groups` of each of the head's columns.
    group_of_column: Tensor
    loaded_at: float


class Models:
    def __init__(self, registry: Registry, backbones: Backbones) -> None:
        self._registry, self._backbones = registry, backbones
        self._active: OrderedDict[str, Model] = OrderedDict()
        self._others: OrderedDict[tuple[str, int], Model] = OrderedDict()
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._changing = threading.Lock()

    def cached(self, project: Project, number: int | None) -> Model | None:
        """Never blocks. `project` must be fresh from the database; `number` None is its active version."""
        number = number or project.active_version or 0
        for model in (self._active.get(project.id), self._others.get((project.id, number))):
            if model and model.stamp == _stamp(project, number):
                return model
        return None

    def get(self, project: Project, number: int | None) -> Model:
        with self._loading[project.id]:
            if model := self.cached(project, number):
                return model
            model = self._load(project, number or project.active_version)
            if model.version == project.active_version:
                self._remember(self._active, project.id, model, MAX_PROJECTS)
            else:
                self._remember(self._others, (project.id, model.version), model, MAX_OTHER_MODELS)
            return model

    def release_unused(self) -> None:
        """Drop the models that are no longer served, and then the backbones that nothing needs."""
        with self._registry.database.read() as session:
            active = {project.id: project.active_version for project in projects.listed(session)}
            in_use = projects.backbones_in_use(session)
        with self._changing:
            for project_id, model in list(self._active.items()):
                if active.get(project_id) != model.version:
                    del self._active[project_id]
            for key, model in list(self._others.items()):
                if model.project_id not in active or time.monotonic() - model.loaded_at > OTHER_MODEL_SECONDS:
                    del self._others[key]
            held = [model.backbone for model in (*self._active.values(), *self._others.values())]
        self._backbones.keep_only({*in_use, *held})

    def _load(self, project: Project, number: int | None) -> Model:
        if number is None:
            raise ConflictError(
                f"Project '{project.name}' has no class yet. Teach one first.", code="untaught"
            )
        with self._registry.database.read() as session:
            version = versions.get_unpruned(session, project, number)
            served = serving.read(session, project, version)
            labels, details = classes.labels(session, project.id), classes.details(session, project.id)
        state = load_state(self._registry, version)
        embedder = self._backbones.get(version.backbone, version.fingerprint)
        with self._registry.database.read() as session:
            _, negatives = stored_embeddings.load(session, embedder, version.region, served.negatives)
        head = build_head(state, served, negatives if len(negatives) else None)
        class_ids = head.class_ids.tolist()
        groups, group_of_column = _groups([details[class_id].group for class_id in class_ids])
        return Model(
            project_id=project.id,
            version=number,
            stamp=_stamp(project, number),
            backbone=version.backbone,
            embedder=embedder,
            region=version.region,
            head=head,
            names={class_id: labels[class_id].name for class_id in class_ids},
            class_ids=class_ids,
            metadata={class_id: details[class_id].metadata for class_id in class_ids},
            groups=groups,
            group_of_column=group_of_column,
            loaded_at=time.monotonic(),
        )

    def _remember(self, cache: OrderedDict, key: object, model: Model, capacity: int) -> None:
        with self._changing:
            cache[key] = model
            cache.move_to_end(key)
            if len(cache) > capacity:
                cache.popitem(last=False)


def _stamp(project: Project, number: int) -> str:
    return f"{number} {project.revision} {project.strictness}"


def _groups(of_columns: Sequence[str | None]) -> tuple[list[str | None], Tensor]:
    keys = [group or column for column, group in enumerate(of_columns)]
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    names = [key if isinstance(key, str) else None for key in places]
    return names if any(names) else [], torch.tensor([places[key] for key in keys])
