"""A project's images as one archive."""

from gmie_service.api.guard import PROJECT, guarded_router

router = guarded_router(PROJECT, "dataset")
