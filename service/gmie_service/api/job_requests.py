"""What all routes that make a job share: `Idempotency-Key`, `?dry_run=`, `?wait=` and `Location`."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from gmie_service.api.job_watcher import JobWatcher
from gmie_service.api.problems import problem
from gmie_service.api.schemas.jobs import Job
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import OutageError
from gmie_service.registry import jobs, tables
from gmie_service.registry.submissions import Submission

#: How often a waiting request looks whether its client is still there.
HANG_UP_SECONDS = 2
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


_watcher_of = cache(JobWatcher)


async def await_job(request: Request, job: tables.Job, seconds: float) -> tables.Job:
    """The job as it is when it ends, or after `seconds`."""
    service: Service = request.app.state.service
    if job.status not in jobs.UNFINISHED or not seconds:
        return job
    deadline = time.monotonic() + seconds
    with _watcher_of(service.database).watching(job.id) as ended:
        while not ended.is_set() and not await request.is_disconnected():
            now = time.monotonic()
            if now >= deadline or now - (service.draining_since or now) > DRAIN_SECONDS:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), min(deadline - now, HANG_UP_SECONDS))

    def read() -> tables.Job:
        with suppress(OutageError), service.database.read() as session:
            return jobs.get(session, job.id)
        return job

    return await run_in_threadpool(read)


@dataclass(frozen=True)
class JobRequest:
    """A route hands `submission` to the function that queues its job, and that job to `reply`."""

    request: Request
    service: Service
    submission: Submission
    wait: float | None

    async def reply(self, accepted: tables.Job) -> Response:
        self.service.dispatcher.wake(accepted.id)
        job = await await_job(self.request, accepted, self.wait or 0)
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
