"""The tables. Every change here needs a migration; a test compares the two. Times are `Now` seconds."""

from gmie_service.registry.tables import inbox, webhooks
from gmie_service.registry.tables.base import Table
from gmie_service.registry.tables.operations import ApiKey, Garbage, Job
from gmie_service.registry.tables.projects import Class, Embedding, Image, Project
from gmie_service.registry.tables.versions import Evaluation, GraphSnapshot, Version, WeightsBase

__all__ = [
    "ApiKey",
    "Class",
    "Embedding",
    "Evaluation",
    "Garbage",
    "GraphSnapshot",
    "Image",
    "Job",
    "Project",
    "Table",
    "Version",
    "WeightsBase",
    "inbox",
    "webhooks",
]
