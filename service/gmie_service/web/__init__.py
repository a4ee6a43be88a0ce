"""The web page and the API's documentation. Both work offline: every asset is served from here."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

FOLDER = Path(__file__).parent
POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # File names carry no hash, so browsers must ask again or they would mix two releases.
    "Cache-Control": "no-cache",
}
# With this, the browser refuses to parse any string as HTML: a class name can only ever be text.
PAGE_HEADERS = HEADERS | {"Content-Security-Policy": f"{POLICY}; require-trusted-types-for 'script'"}


class Assets(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(HEADERS)
        return response


def mount_page(app: FastAPI) -> None:
    """Serve the page at `/`, its assets under `/static` and the API's documentation at `/docs`.

    The app must be built with `docs_url=None`.
    """

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(FOLDER / "index.html", headers=PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def api_documentation() -> FileResponse:
        return FileResponse(FOLDER / "docs.html", headers=HEADERS)

    app.mount("/static", Assets(directory=FOLDER / "static"), name="static")
