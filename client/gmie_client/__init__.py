"""A typed client of a gmie service. It needs only httpx and pydantic."""

from gmie_client.calls.base import JobOptions
from gmie_client.client import Client
from gmie_client.connection import DEFAULT_URL
from gmie_client.errors import GmieError, JobFailedError, RefusedError, UnreachableError
from gmie_client.models import InboxLabel
from gmie_client.uploads import ImageSource

__version__ = "0.2.0"

__all__ = [
    "DEFAULT_URL",
    "Client",
    "GmieError",
    "ImageSource",
    "InboxLabel",
    "JobFailedError",
    "JobOptions",
    "RefusedError",
    "UnreachableError",
]
