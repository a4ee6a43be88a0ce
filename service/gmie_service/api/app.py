"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool

from gmie_service.api import problems
from gmie_service.api.middleware import Front
from gmie_service.api.origins import allow_named_origins
from gmie_service.api.routes import (
    accuracy,
    classes,
    dataset,
    field,
    health,
    images,
    inbox,
    jobs,
    keys,
    mistakes,
    predict,
    projects,
    teach,
    versions,
    webhooks,
)
from gmie_service.api.schemas.common import MAX_FILES, Problem
from gmie_service.api.state import Service
from gmie_service.web import mount_page
from gmie_service.webhooks.delivery import delivering

SUMMARY = "An image classifier that you teach by example."
ROUTES = (
    predict,
    teach,
    classes,
    images,
    dataset,
    inbox,
    jobs,
    accuracy,
    mistakes,
    field,
    versions,
    projects,
    webhooks,
    keys,
    health,
)


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return schema


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        async with delivering(service.database):
            yield
        await run_in_threadpool(service.close)

    app = Application(
        title="gmie",
        summary=SUMMARY,
        version=version("gmie"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        form_limits={"max_files": MAX_FILES},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    # From the innermost to the outermost.
    problems.install(app)
    allow_named_origins(app, service.settings)
    app.add_middleware(Front, service=service)
    for module in ROUTES:
        app.include_router(module.router)
    app.include_router(health.open_router)
    mount_page(app)
    return app
