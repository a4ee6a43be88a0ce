"""Images that a version got wrong, and images that seem misfiled."""

from gmie_service.api.guard import PROJECT, guarded_router

router = guarded_router(PROJECT, "accuracy")
