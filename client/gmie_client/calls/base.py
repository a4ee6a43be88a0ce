"""What all calls share: the connection, lists and jobs."""

import time
import uuid
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Self, TypedDict, TypeVar
from urllib.parse import quote

from gmie_client import models
from gmie_client.connection import DEFAULT_URL, Connection
from gmie_client.errors import JobFailedError

AnyPage = TypeVar("AnyPage", bound=models.Page[Any])

LONGEST_POLL_SECONDS = 0.5
LARGEST_PAGE = 1000


class JobOptions(TypedDict, total=False):
    """What every method that returns a job takes."""

    dry_run: bool
    """Report the accuracy and the warnings, and change nothing."""
    wait: bool
    """True by default: return once the job has succeeded, and raise JobFailedError if it fails."""
    idempotency_key: str
    """The same key again gives the same job."""
    on_upload: Callable[[int], None]
    """Called with the bytes sent so far."""
    on_progress: Callable[[models.Job], None]
    """Called with the job each time it is polled."""


def segment(value: str) -> str:
    """`value` as one segment of a path. Dots are escaped too, or `..` would climb out of it."""
    if not value:
        raise ValueError("An id or a project's name cannot be empty.")
    return quote(value, safe="").replace(".", "%2E")


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class Calls:
    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        *,
        project: str = "default",
        timeout: float | None = 600,
    ) -> None:
        self.project = project
        self._root = f"/v1/projects/{segment(project)}"
        self._connection = Connection(url, key, timeout)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def job(self, job_id: str) -> models.Job:
        return self._connection.fetch(models.Job, "GET", f"/v1/jobs/{segment(job_id)}")

    def jobs(self, *, unfinished: bool = False) -> list[models.Job]:
        """The project's jobs, newest first."""
        return self._items(models.Page[models.Job], f"{self._root}/jobs", unfinished=unfinished)

    def wait(
        self,
        job: models.Job,
        *,
        timeout: float | None = None,
        on_progress: Callable[[models.Job], None] | None = None,
    ) -> models.Job:
        """Poll until the job has succeeded. Raises JobFailedError, or TimeoutError while the job goes on."""
        start = time.monotonic()
        while True:
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise JobFailedError(job)
            waited = time.monotonic() - start
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout} s.")
            patience = (
                LONGEST_POLL_SECONDS if timeout is None else min(LONGEST_POLL_SECONDS, timeout - waited)
            )
            job = self._connection.fetch(
                models.Job, "GET", f"/v1/jobs/{segment(job.id)}", query={"wait": patience}
            )

    def cancel(self, job_id: str) -> models.Job:
        """End a job as failed. Its images are kept."""
        return self._connection.fetch(models.Job, "POST", f"/v1/jobs/{segment(job_id)}/cancel")

    def _run(self, method: str, path: str, options: JobOptions, **body: Any) -> models.Job:
        # A misspelt `dry_run` must not become a real run.
        if unknown := options.keys() - JobOptions.__optional_keys__:
            raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
        job = self._connection.fetch(
            models.Job,
            method,
            self._root + path,
            query={"dry_run": options.get("dry_run")},
            headers={"Idempotency-Key": options.get("idempotency_key") or uuid.uuid4().hex},
            on_upload=options.get("on_upload"),
            **body,
        )
        return self.wait(job, on_progress=options.get("on_progress")) if options.get("wait", True) else job

    def _pages(self, model: type[AnyPage], path: str, query: dict[str, Any]) -> Iterator[AnyPage]:
        page = self._connection.fetch(model, "GET", path, query=query)
        yield page
        while page.next is not None:
            page = self._connection.fetch(model, "GET", path, query=query | {"cursor": page.next})
            yield page

    def _items(
        self, model: type[models.Page[models.Item]], path: str, limit: int | None = None, **query: Any
    ) -> list[models.Item]:
        pages = self._pages(model, path, query | {"limit": limit and min(limit, LARGEST_PAGE)})
        return list(islice((item for page in pages for item in page.items), limit))
