"""Files in, answers out: embed, answer, record, and explain if asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio

from gmie_core.vision.views import Region
from gmie_service.errors import TooLargeError, UnavailableError
from gmie_service.inference.answers import SUGGESTIONS, Candidate, answer
from gmie_service.inference.budget import OVERLOADED, ByteBudget
from gmie_service.inference.explanations import Explanation, explain
from gmie_service.inference.models import Model, Models
from gmie_service.inference.queue import Embedded, EmbeddingQueue, SentFile, Unreadable
from gmie_service.inference.recorder import Recorder
from gmie_service.intake.staging import refusal
from gmie_service.metrics import Metrics
from gmie_service.registry.database import Database
from gmie_service.registry.tables import Project
from gmie_service.settings import Settings

#: Classes times `top_k`. Up to here one image's head costs less than handing it to a thread does.
MAX_INLINE_WORK = 10_000
#: Images times regions.
MAX_RESULTS = 5000
MAX_EXPLAINED = 16
MAX_WAITING_EXPLANATIONS = 16


@dataclass(frozen=True)
class Options:
    top_k: int = 5
    #: They take the place of the version's own region.
    regions: Sequence[Region] = ()
    explain: bool = False
    #: Whether the request is daily use, which the inbox and the field's figures are about.
    capture: bool = True


@dataclass
class Result:
    filename: str | None
    region: Region | None
    error: str | None = None
    label: str | None = None
    unknown: bool = False
    confidence: float | None = None
    similarity: float | None = None
    top: list[Candidate] = field(default_factory=list)
    metadata: dict[str, Any] | None = None
    group: str | None = None
    group_confidence: float | None = None
    inbox_id: str | None = None
    explanation: Explanation | None = None


class Predictor:
    """Serves the requests of one event loop."""

    def __init__(
        self, settings: Settings, database: Database, models: Models, recorder: Recorder, metrics: Metrics
    ) -> None:
        self._database, self._models, self._recorder, self._metrics = database, models, recorder, metrics
        self.budget = ByteBudget(settings.max_predict_bytes)
        self._queue = EmbeddingQueue(settings.queue_capacity, metrics.queue_seconds.observe)
        # Slow work has threads of its own, so that it never takes those that predictions need.
        self._loading_threads = anyio.CapacityLimiter(8)
        self._explaining_threads = anyio.CapacityLimiter(1)

    async def model(self, project: Project, version: int | None) -> Model:
        """None is the active version."""
        return self._models.cached(project, version) or await anyio.to_thread.run_sync(
            self._models.get, project, version, limiter=self._loading_threads
        )

    async def predict(
        self, project: Project, model: Model, files: Sequence[SentFile], options: Options
    ) -> list[Result]:
        """One result for each file and region. A bad file spoils only its own, unless all files are bad."""
        regions: Sequence[Region | None] = options.regions or [model.region]
        self._admit(len(files) * len(regions), options)
        views = await self._queue.embed(model.embedder, files, regions)
        if isinstance(first := views[0], Unreadable) and all(isinstance(view, Unreadable) for view in views):
            raise refusal(first.filename, first.error)

        def answer_each() -> list[Result]:
            return [self._result(project, model, view, options) for view in views]

        is_tiny = len(views) == 1 and len(model.class_ids) * options.top_k <= MAX_INLINE_WORK
        return (
            answer_each() if is_tiny and not options.explain else await self._on_thread(answer_each, options)
        )

    def close(self) -> None:
        self._queue.close()

    def _admit(self, results: int, options: Options) -> None:
        if results > MAX_RESULTS:
            raise TooLargeError(
                f"The images times the regions make {results:,} results, and one request gives at most "
                f"{MAX_RESULTS:,}. Send fewer at a time."
            )
        if options.explain and results > MAX_EXPLAINED:
            raise TooLargeError(f"At most {MAX_EXPLAINED} images or regions are explained in one request.")

    async def _on_thread(self, work: Callable[[], list[Result]], options: Options) -> list[Result]:
        if not options.explain:
            return await anyio.to_thread.run_sync(work)
        if self._explaining_threads.statistics().tasks_waiting >= MAX_WAITING_EXPLANATIONS:
            raise UnavailableError(OVERLOADED)
        return await anyio.to_thread.run_sync(work, limiter=self._explaining_threads)

    def _result(
        self, project: Project, model: Model, view: Embedded | Unreadable, options: Options
    ) -> Result:
        if isinstance(view, Unreadable):
            self._metrics.predictions.labels(project.name, "unreadable").inc()
            return Result(view.filename, view.region, error=str(refusal(view.filename, view.error)))
        found = answer(model, view.embedding, max(options.top_k, SUGGESTIONS))
        explanation = explain(self._database, model, view) if options.explain else None
        self._metrics.predictions.labels(project.name, "unknown" if found.unknown else "known").inc()
        is_daily_use = options.capture and model.version == project.active_version
        return Result(
            view.filename,
            view.region,
            label=None if found.unknown else found.top[0].label,
            unknown=found.unknown,
            confidence=found.confidence,
            similarity=found.similarity,
            top=found.top[: options.top_k],
            metadata=model.metadata[found.top[0].class_id],
            group=found.group,
            group_confidence=found.group_confidence,
            inbox_id=self._recorder.record(project, model, view, found) if is_daily_use else None,
            explanation=explanation,
        )
