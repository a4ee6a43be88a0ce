"""Where events are sent."""

from gmie_service.api.guard import PROJECT, guarded_router

router = guarded_router(PROJECT, "webhooks")
