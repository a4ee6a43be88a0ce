"""Photos that wait for a label."""

from gmie_service.api.guard import PROJECT, guarded_router

router = guarded_router(PROJECT, "inbox")
