"""The inbox as it is reviewed: up to date with predict and with the active version, and grouped."""

import asyncio
import threading
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from gmie_core.vision.errors import BackboneError
from gmie_service import inbox_embeddings, stored_embeddings
from gmie_service.backbones import Backbones
from gmie_service.dispatch import Dispatcher
from gmie_service.errors import ConflictError, ServiceError, UnavailableError
from gmie_service.inference.answers import SUGGESTIONS, answer_all
from gmie_service.inference.grouping import group_alike
from gmie_service.inference.models import Model, Models
from gmie_service.inference.recorder import FLUSH_SECONDS, Recorder
from gmie_service.registry import Registry, classes, garbage, inbox, inbox_jobs, projects
from gmie_service.registry.database import in_chunks
from gmie_service.registry.tables import Project
from gmie_service.registry.tables.inbox import InboxItem

JUDGED_AT_ONCE = 1000
#: A request waits until this many items are judged anew, the least certain first. A thread does the rest.
MAX_AWAITED = 5000
#: Grouping takes time and memory with the square of this. The rest move up as these are labelled.
MAX_GROUPED = 2000
CACHED_GROUPINGS = 8
#: For this long after predict has given out an id, another process may still be writing its item.
ARRIVAL_SECONDS = 10


@dataclass(frozen=True)
class Group:
    #: The most typical first.
    ids: list[str]
    #: The class that more than half of them are taken for.
    class_id: int | None
    label: str | None
    #: More than half of them are like no class, as all are in a project without one.
    unknown: bool


class Review:
    def __init__(
        self,
        registry: Registry,
        backbones: Backbones,
        models: Models,
        recorder: Recorder,
        dispatcher: Dispatcher,
    ) -> None:
        self._registry, self._database = registry, registry.database
        self._backbones, self._models = backbones, models
        self._recorder, self._dispatcher = recorder, dispatcher
        self._judging: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        #: By project, the thread that judges what no request waited for, with its model.
        self._catching_up: dict[str, tuple[Model | None, threading.Thread]] = {}
        self._grouping = threading.Lock()
        # Feedback comes as often as predictions, and must not take their threads when the database is slow.
        self._feedback_threads = anyio.CapacityLimiter(4)
        self._groupings: OrderedDict[tuple[str, ...], list[list[str]]] = OrderedDict()

    async def await_arrival(self, project: Project, item_ids: Collection[str]) -> None:
        """Wait for items that predict has only just named, in this process or in another."""

        def on_their_way(candidates: Collection[str]) -> set[str]:
            fresh = {each for each in candidates if abs(time.time() - inbox.time_of(each)) < ARRIVAL_SECONDS}
            with self._database.read() as session:
                return fresh - inbox.find(session, project.id, fresh).keys()

        missing = await anyio.to_thread.run_sync(on_their_way, item_ids)
        if here := set(filter(inbox.is_from_this_process, missing)):
            await anyio.to_thread.run_sync(self._recorder.flush, project.id, limiter=self._feedback_threads)
        elsewhere = missing - here
        while elsewhere:
            await asyncio.sleep(FLUSH_SECONDS / 4)
            elsewhere = await anyio.to_thread.run_sync(on_their_way, elsewhere)

    async def give_feedback(self, project: Project, item_id: str, name: str) -> None:
        def write() -> None:
            with self._database.write() as session:
                projects.get(session, project.id, lock=True)
                inbox.get(session, project.id, item_id).feedback = name

        await anyio.to_thread.run_sync(write, limiter=self._feedback_threads)

    def erase(self, project: Project, item_ids: Collection[str] | None) -> None:
        """None stands for all."""
        self._recorder.flush(project.id)
        with self._database.write() as session:
            projects.get(session, project.id, lock=True)
            inbox.erase(session, project.id, item_ids)
        self._recorder.forget_pictures(project.id)
        with suppress(UnavailableError):  # then a worker does it
            garbage.collect(self._registry)

    def refresh(self, project: Project) -> None:
        """Write what predict has just kept, and let the active version judge what it has not yet.

        When the version cannot be loaded, or nothing can be written, the last verdicts remain.
        """
        self._recorder.flush(project.id)
        with self._judging[project.id], suppress(UnavailableError, BackboneError):
            with self._database.read() as session:
                if not inbox.listed(session, project.id, "newest", 1):
                    return
                project = projects.get(session, project.id)
            try:
                model = self._models.get(project, None)
            except ConflictError:  # there is no class
                model = None
            if project.id in self._catching_up:
                earlier_model, thread = self._catching_up[project.id]
                if earlier_model is model and thread.is_alive():
                    return
                del self._catching_up[project.id]
            with self._database.read() as session:
                outdated = inbox.judged_otherwise(session, project.id, model.stamp if model else "")
            self._judge_all(project, model, outdated[:MAX_AWAITED])
            if rest := outdated[MAX_AWAITED:]:
                thread = threading.Thread(target=self._catch_up, args=(project, model, rest), daemon=True)
                self._catching_up[project.id] = model, thread
                thread.start()

    def groups(self, project: Project) -> tuple[list[Group], int]:
        """The groups among the least certain items, largest first, and how many items are in none."""
        self.refresh(project)
        with self._database.read() as session:
            total, labels = inbox.count(session, project.id), classes.labels(session, project.id)
            items = {item.id: item for item in inbox.listed(session, project.id, "uncertain", MAX_GROUPED)}
        grouping = self._group(project, sorted(items)) if items else []
        groups = [_describe([items[item_id] for item_id in ids], labels) for ids in grouping]
        return groups, total - sum(map(len, grouping))

    def _catch_up(self, project: Project, model: Model | None, item_ids: Sequence[str]) -> None:
        """Ends early when another model has taken over. What a fault leaves, the next request finds."""
        mine = model, threading.current_thread()
        with suppress(ServiceError):
            for chunk in in_chunks(item_ids, JUDGED_AT_ONCE):
                if self._catching_up.get(project.id) == mine:
                    self._judge_all(project, model, chunk)
        with self._judging[project.id]:
            if self._catching_up.get(project.id) == mine:
                del self._catching_up[project.id]

    def _judge_all(self, project: Project, model: Model | None, item_ids: Sequence[str]) -> None:
        judged = sum(self._judge(project, model, chunk) for chunk in in_chunks(item_ids, JUDGED_AT_ONCE))
        if judged < len(item_ids):
            self._embed_again(project)

    def _judge(self, project: Project, model: Model | None, item_ids: Sequence[str]) -> int:
        """Returns how many had the embedding that it takes."""
        if model is None:
            verdicts = dict.fromkeys(item_ids, inbox.Verdict())
        else:
            with self._database.read() as session:
                found, embeddings = inbox_embeddings.load(session, model.embedder, model.region, item_ids)
            answers = answer_all(model, embeddings, SUGGESTIONS) if found else []
            verdicts = {item_id: each.verdict(model) for item_id, each in zip(found, answers, strict=True)}
        if verdicts:
            with self._database.write() as session:
                projects.get(session, project.id, lock=True)
                inbox.save_verdicts(session, verdicts)
        return len(verdicts)

    def _group(self, project: Project, item_ids: list[str]) -> list[list[str]]:
        embedder = self._backbones.get(project.backbone)
        key = (*stored_embeddings.keys(embedder, project.region), *item_ids)
        with self._grouping:
            if key in self._groupings:
                return self._groupings[key]
            with self._database.read() as session:
                found, embeddings = inbox_embeddings.load(session, embedder, project.region, item_ids)
            grouping = [[found[row] for row in rows] for rows in group_alike(embeddings)]
            if len(found) == len(item_ids):
                self._groupings[key] = grouping
                if len(self._groupings) > CACHED_GROUPINGS:
                    self._groupings.popitem(last=False)
                return grouping
        self._embed_again(project)
        return grouping

    def _embed_again(self, project: Project) -> None:
        if job := inbox_jobs.embed_again(self._database, project.id):
            self._dispatcher.wake(job.id)


def _describe(items: Sequence[InboxItem], labels: Mapping[int, classes.Label]) -> Group:
    votes = Counter(item.top[0][0] if item.top and not item.unknown else None for item in items)
    [(class_id, count)] = votes.most_common(1)
    ids = [item.id for item in items]
    if 2 * count <= len(items):
        return Group(ids, None, None, unknown=False)
    return Group(ids, class_id, None if class_id is None else labels[class_id].name, unknown=class_id is None)
