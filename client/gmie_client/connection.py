"""HTTP with the service: authentication, retries, and errors as exceptions."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from gmie_client.errors import GmieError, RefusedError, UnreachableError

Model = TypeVar("Model", bound=BaseModel)

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 10
RETRIES = 5
LONGEST_PAUSE_SECONDS = 30


class _CountedStream(httpx.SyncByteStream):
    def __init__(self, stream: Iterable[bytes], report: Callable[[int], None]) -> None:
        self._stream = stream
        self._report = report

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for chunk in self._stream:
            yield chunk
            sent += len(chunk)
            self._report(sent)


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float | None) -> None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise GmieError("The API key holds a character that no key has. Copy it again.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {key}"} if key else None,
                timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            )
        except httpx.InvalidURL as error:
            raise GmieError(f"{url!r} is not an address like {DEFAULT_URL}: {error}.") from error
        self._url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def close(self) -> None:
        self._http.close()

    def fetch(self, model: type[Model], method: str, path: str, **arguments: Any) -> Model:
        """Send a request and read its reply as `model`."""
        response = self.send(method, path, **arguments)
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise UnreachableError(f"What answers at {self._url} does not reply as gmie does.") from error

    def send(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        on_upload: Callable[[int], None] | None = None,
        stream: bool = False,
        **arguments: Any,
    ) -> httpx.Response:
        """Send a request, again while the service says it is overloaded. None in `query` is left out."""
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = self._http.build_request(method, path, params=params, **arguments)
        if on_upload and isinstance(request.stream, httpx.SyncByteStream):
            request.stream = _CountedStream(request.stream, on_upload)
        response = self._send_once(request, stream)
        for _ in range(RETRIES):
            pause = response.headers.get("Retry-After", "")
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE or not pause.isdecimal():
                break
            time.sleep(min(int(pause), LONGEST_PAUSE_SECONDS))
            response = self._send_once(request, stream)
        if not response.is_success:
            raise self._refusal(response)
        return response

    def download(self, path: str, file: Path) -> None:
        """Save a reply of any size. The file appears only when it is whole."""
        with TemporaryDirectory(prefix=".gmie-", dir=file.parent) as folder:
            partial = Path(folder, "partial")
            with (
                closing(self.send("GET", path, stream=True)) as response,
                partial.open("wb") as target,
                self._reaching(),
            ):
                target.writelines(response.iter_bytes())
            partial.replace(file)

    def _send_once(self, request: httpx.Request, stream: bool) -> httpx.Response:
        with self._reaching():
            response = self._http.send(request, stream=stream)
            if not response.is_success:
                response.read()
            return response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise UnreachableError(f"No answer from {self._url}: {cause}.") from error

    def _refusal(self, response: httpx.Response) -> RefusedError:
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            problem = response.json()
            return RefusedError(
                response.status_code, str(problem.get("detail", response.reason_phrase)), problem
            )
        target = f", to {response.headers['Location']}" if response.has_redirect_location else ""
        detail = f"{self._url} answered {response.status_code} {response.reason_phrase}{target}."
        return RefusedError(response.status_code, detail)
