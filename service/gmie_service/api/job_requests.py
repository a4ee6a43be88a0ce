"""What all routes that make a job share: `Idempotency-Key`, `?dry_run=`, `?wait=` and `Location`."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import anyio
from fastapi import Depends, Header, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from gmie_service.api.problems import problem
from gmie_service.api.schemas.jobs import Job
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import OutageError
from gmie_service.intake.forms import stage_form
from gmie_service.intake.staging import Stage, staging
from gmie_service.registry import jobs, tables, teaching
from gmie_service.registry.submissions import Submission
from gmie_service.registry.teaching import Upload

#: How long a request goes on waiting for its job once the process is asked to stop.
DRAIN_SECONDS = 10

#: The options of a route that answers with a job.
MAKES_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "Accepted. `Location` is the job's address.",
    "responses": {200: {"model": Job, "description": "With `wait`: the job has succeeded."}},
}

Wait = Annotated[float | None, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")]


async def await_job(request: Request, job: tables.Job, seconds: float) -> tables.Job:
    service: Service = request.app.state.service

    def read() -> tables.Job:
        with service.database.read() as session:
            return jobs.get(session, job.id)

    started = time.monotonic()
    while job.status in jobs.UNFINISHED and not await request.is_disconnected():
        now = time.monotonic()
        if now - started >= seconds or now - (service.draining_since or now) > DRAIN_SECONDS:
            break
        await asyncio.sleep(min(0.5, 0.01 + (now - started) / 50))
        with suppress(OutageError):
            job = await run_in_threadpool(read)
    return job


@dataclass(frozen=True)
class JobRequest:
    request: Request
    service: Service
    submission: Submission
    wait: float | None

    async def mend(self, ask: Callable[..., tables.Job], *arguments: object) -> Response:
        """`ask` is a function of `registry.edits`."""
        return await self._reply(
            await run_in_threadpool(ask, self.service.database, self.submission, *arguments)
        )

    async def teach(
        self, fill: Callable[[Stage], Upload], *, class_id: str | None = None, must_be_new: bool = False
    ) -> Response:
        registry = self.service.registry

        def store() -> tables.Job:
            with staging(registry, self.submission.project_id) as stage:
                return teaching.teach(
                    registry, self.submission, fill(stage), class_id=class_id, must_be_new=must_be_new
                )

        return await self._reply(await anyio.to_thread.run_sync(store, limiter=self.service.upload_threads))

    def form(
        self, name: str | None, by_role: Mapping[str, Sequence[UploadFile] | None]
    ) -> Callable[[Stage], Upload]:
        sent = {role: files for role, files in by_role.items() if files}
        return lambda stage: stage_form(stage, self.service.settings, name, sent)

    async def _reply(self, accepted: tables.Job) -> Response:
        self.service.dispatcher.wake(accepted.id)
        job = accepted if self.wait is None else await await_job(self.request, accepted, self.wait)
        body, headers = Job.model_validate(job).model_dump(mode="json"), {"Location": f"/v1/jobs/{job.id}"}
        if self.wait is None or job.status in jobs.UNFINISHED:
            return JSONResponse(body, 202, headers)
        if job.status == "failed":
            return problem(422, f"The job failed. {job.error}", headers, job=body)
        return JSONResponse(body, 200, headers)


async def _job_request(
    request: Request,
    service: TheService,
    project: TheProject,
    wait: Wait = None,
    dry_run: Annotated[bool, Query(description="Report what would happen, and change nothing.")] = False,
    idempotency_key: Annotated[
        str | None,
        Header(
            max_length=255, pattern=r"^[ -~]*$", description="A repeat with the same key gets the first job."
        ),
    ] = None,
) -> JobRequest:
    return JobRequest(
        request,
        service,
        Submission(project.id, dry_run, idempotency_key or None, request.state.request_id),
        wait,
    )


TheJobRequest = Annotated[JobRequest, Depends(_job_request)]
