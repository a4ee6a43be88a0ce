"""What predict leaves behind: daily counts, checks for drift, and photos for the inbox.

A prediction only adds to memory. A thread writes that in batches, so no fault of the disk or the database
reaches a request.
"""

import random
import threading
import time
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field

import structlog
import torch
from torch import Tensor

from gmie_service import stored_embeddings
from gmie_service.errors import NotFoundError, UnavailableError
from gmie_service.inference import captures
from gmie_service.inference.answers import Answer
from gmie_service.inference.captures import Capture
from gmie_service.inference.drift import STEP, WINDOW, DriftWatch, Taught, load_taught
from gmie_service.inference.models import MAX_PROJECTS, Model
from gmie_service.inference.near_copies import RecentPictures
from gmie_service.inference.queue import Embedded
from gmie_service.metrics import Metrics
from gmie_service.registry import Registry, inbox, projects
from gmie_service.registry import field as field_figures
from gmie_service.registry.field import Counts
from gmie_service.registry.tables import Project
from gmie_service.settings import Settings

FLUSH_SECONDS = 1.0
#: By a project's `capture`: the chance that a new picture is drawn into the random share.
RANDOM_SHARE = {"uncertain": 0.05, "all": 0.2}
#: The memory that a photo takes while it waits to be written, besides its file.
OVERHEAD_BYTES = 10_000
MAX_WINDOWS = 320

log = structlog.get_logger(__name__)


@dataclass
class _Stream:
    """What this process remembers of the pictures that one project was sent."""

    #: The keys of the backbone's encoders and the region.
    view_keys: list[str]
    capture: str
    pictures: RecentPictures = field(default_factory=RecentPictures)
    window: deque[Tensor] = field(default_factory=deque)
    watch: DriftWatch = field(default_factory=DriftWatch)
    #: With the stamp of its model.
    taught: tuple[str, Taught] | None = None


@dataclass
class _Unwritten:
    """Of one project."""

    #: By day and band.
    counts: defaultdict[tuple[int, str], Counts] = field(default_factory=lambda: defaultdict(Counts))
    #: To be checked for drift.
    windows: deque[tuple[_Stream, Model, list[Tensor]]] = field(
        default_factory=lambda: deque(maxlen=MAX_WINDOWS)
    )
    captures: list[Capture] = field(default_factory=list)
    held_bytes: int = 0


class Recorder:
    def __init__(
        self, settings: Settings, registry: Registry, metrics: Metrics, chance: random.Random | None = None
    ) -> None:
        self._settings, self._registry, self._metrics = settings, registry, metrics
        self._chance = chance or random.Random()
        self._unwritten: defaultdict[str, _Unwritten] = defaultdict(_Unwritten)
        self._streams: OrderedDict[str, _Stream] = OrderedDict()
        self._held_bytes = 0
        self._lock, self._writing, self._closed = threading.Lock(), threading.Lock(), threading.Event()

    def start(self) -> None:
        def repeat() -> None:
            while not self._closed.wait(FLUSH_SECONDS):
                self.flush()

        threading.Thread(target=repeat, name="gmie-recorder", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.flush()

    def record(self, project: Project, model: Model, view: Embedded, answer: Answer) -> str | None:
        """Count a prediction. Returns its id in the inbox, if it is kept."""
        now = time.time()
        with self._lock:
            unwritten, stream = self._unwritten[project.id], self._stream(project, model)
            unwritten.counts[field_figures.day_of(now), answer.band] += Counts(1, answer.confidence)
            # Before the draw, and whatever was kept: so every distinct picture has the same chance in it.
            if not stream.pictures.is_new(view.miniature, (answer.unknown, answer.top[0].class_id)):
                return None
            stream.window.append(view.embedding)
            if len(stream.window) == WINDOW:
                unwritten.windows.append((stream, model, list(stream.window)))
                for _ in range(STEP):
                    stream.window.popleft()
            if project.capture == "off":
                return None
            drawn = self._chance.random() < RANDOM_SHARE[project.capture]
            if project.capture == "uncertain" and answer.band == "sure" and not drawn:
                return None
            return self._hold(unwritten, Capture(inbox.new_id(), model, view, answer, drawn))

    def forget_pictures(self, project_id: str) -> None:
        """After erasing, the next frame of a picture is kept again."""
        with self._lock:
            if stream := self._streams.get(project_id):
                stream.pictures = RecentPictures()

    def flush(self, project_id: str | None = None) -> None:
        """Write what has been recorded so far, of one project or of all. It never raises."""
        with self._writing:
            with self._lock:
                chosen = [each for each in self._unwritten if project_id in (None, each)]
                batches = {each: self._unwritten.pop(each) for each in chosen}
            for each, batch in batches.items():
                self._write_captures(each, batch)
                self._write_figures(each, batch)

    def _stream(self, project: Project, model: Model) -> _Stream:
        view_keys = stored_embeddings.keys(model.embedder, model.region)
        stream = self._streams.get(project.id)
        if stream is None or stream.view_keys != view_keys:
            stream = self._streams[project.id] = _Stream(view_keys, project.capture)
        if stream.capture != project.capture:
            stream.capture, stream.pictures = project.capture, RecentPictures()
        self._streams.move_to_end(project.id)
        if len(self._streams) > MAX_PROJECTS:
            self._streams.popitem(last=False)
        return stream

    def _hold(self, unwritten: _Unwritten, capture: Capture) -> str | None:
        """Photos that wait to be written hold at most half as much memory as one request may."""
        same_file = unwritten.captures and unwritten.captures[-1].view.data is capture.view.data
        size = OVERHEAD_BYTES + (0 if same_file else len(capture.view.data))
        if self._held_bytes + size > self._settings.max_predict_bytes / 2:
            self._metrics.captures_lost.inc()
            return None
        self._held_bytes += size
        unwritten.held_bytes += size
        unwritten.captures.append(capture)
        return capture.id

    def _write_captures(self, project_id: str, batch: _Unwritten) -> None:
        try:
            if batch.captures:
                captures.store(self._registry, project_id, batch.captures, self._settings.inbox_max_items)
        except NotFoundError:  # the project has been deleted
            pass
        except Exception as error:
            self._metrics.captures_lost.inc(len(batch.captures))
            _log("photos not kept in the inbox", error)
        with self._lock:
            self._held_bytes -= batch.held_bytes

    def _write_figures(self, project_id: str, batch: _Unwritten) -> None:
        """The counts are small, so they wait for the next batch when they cannot be written."""
        try:
            checks = [
                (model.version, self._drift_score(stream, model, window))
                for stream, model, window in batch.windows
            ]
            with self._registry.database.write() as session:
                projects.get(session, project_id, lock=True)
                for (day, band), counts in batch.counts.items():
                    field_figures.add(session, project_id, day, band, counts)
                for version, score in checks:
                    if score is not None:
                        field_figures.record_drift(session, project_id, version, score, time.time())
        except NotFoundError:
            with self._lock:
                self._streams.pop(project_id, None)
        except Exception as error:
            _log("daily counts not written", error)
            with self._lock:
                later = self._unwritten[project_id]
                for key, counts in batch.counts.items():
                    later.counts[key] += counts

    def _drift_score(self, stream: _Stream, model: Model, window: list[Tensor]) -> float | None:
        if stream.taught is None or stream.taught[0] != model.stamp:
            with self._registry.database.read() as session:
                stream.taught = model.stamp, load_taught(session, model)
        taught = stream.taught[1]
        return stream.watch.score(torch.stack(window), taught) if taught.ids else None


def _log(event: str, error: Exception) -> None:
    log.error(event, error=str(error), exc_info=None if isinstance(error, UnavailableError) else error)
