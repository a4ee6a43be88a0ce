"""Following and cancelling jobs."""

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from gmie_service.api.guard import PROJECT, TheCaller, guarded_router, needs
from gmie_service.api.job_requests import Wait, await_job
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page
from gmie_service.api.schemas.jobs import Job
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import jobs, tables

#: Who may not start a job may not cancel it.
ADMINISTRATORS_KINDS = ("backbone", "region")

router = guarded_router("", "jobs")


@router.get("/v1/jobs/{job_id}", openapi_extra=needs("teach"))
async def get_job(
    request: Request, service: TheService, caller: TheCaller, job_id: str, wait: Wait = None
) -> Job:
    def read() -> tables.Job:
        with service.database.read() as session:
            return jobs.get(session, job_id, caller.project)

    return Job.model_validate(await await_job(request, await run_in_threadpool(read), wait or 0))


@router.post("/v1/jobs/{job_id}/cancel", openapi_extra=needs("teach"))
def cancel_job(service: TheService, caller: TheCaller, job_id: str) -> Job:
    """The job ends as `failed`, makes no version and keeps its images. 409 if it has ended by itself."""
    with service.database.write() as session:
        job = jobs.get(session, job_id, caller.project)
        if job.kind in ADMINISTRATORS_KINDS:
            caller.require("admin")
        jobs.cancel(session, job)
    return Job.model_validate(job)


@router.get(f"{PROJECT}/jobs", openapi_extra=needs("teach"))
def list_jobs(
    service: TheService, project: TheProject, paging: ThePaging, unfinished: bool = False
) -> Page[Job]:
    """Newest first."""
    with service.database.read() as session:
        fetched = jobs.listed(session, project.id, unfinished, paging.number or None, paging.fetch)
    return Page[Job].of(*paging.cut(fetched, lambda job: job.position))
