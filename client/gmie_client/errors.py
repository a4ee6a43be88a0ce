"""What the client raises. Each message names the cause."""

from typing import Any

from gmie_client.models import Job


class GmieError(Exception):
    """The base of all errors of this client."""


class UnreachableError(GmieError):
    """No gmie service answered."""


class RefusedError(GmieError):
    """The service answered with an error. `status` is its HTTP status, and `problem` the whole reply."""

    def __init__(self, status: int, detail: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.status, self.problem = status, problem or {}
        self.code: str | None = self.problem.get("code")


class JobFailedError(GmieError):
    """A job that was waited for has failed. The service keeps its images."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error)
        self.job = job
