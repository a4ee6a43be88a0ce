"""A typed client of a gmie service. It needs only httpx and pydantic."""

from gmie_client.client import Client, JobOptions
from gmie_client.connection import DEFAULT_URL
from gmie_client.errors import GmieError, JobFailedError, RefusedError, UnreachableError
from gmie_client.uploads import ImageSource

__all__ = [
    "DEFAULT_URL",
    "Client",
    "GmieError",
    "ImageSource",
    "JobFailedError",
    "JobOptions",
    "RefusedError",
    "UnreachableError",
]
