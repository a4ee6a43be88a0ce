"""How the model fares in daily use."""

from gmie_service.api.guard import PROJECT, guarded_router

router = guarded_router(PROJECT, "field")
