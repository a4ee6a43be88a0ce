"""Delivers events at least once, signed as the Standard Webhooks specification describes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

import httpx
import structlog
from standardwebhooks import Webhook

from gmie_service.errors import InvalidError, OutageError
from gmie_service.registry import events
from gmie_service.registry.database import Database
from gmie_service.registry.events import Attempt
from gmie_service.webhooks.addresses import resolve

Result = TypeVar("Result")

POLL_SECONDS = 1
CONNECT_SECONDS = 4
TIMEOUT_SECONDS = 15
LEASE_SECONDS = TIMEOUT_SECONDS + 5
#: Webhooks that are served at once. Each gets one event at a time, so a slow receiver holds up no other.
AT_ONCE = 32

log = structlog.get_logger(__name__)
_certificates = cache(httpx.create_ssl_context)


@asynccontextmanager
async def delivering(database: Database) -> AsyncIterator[None]:
    """Work off the outbox during the block. Any number of processes may."""
    task = asyncio.create_task(_keep_delivering(database))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _keep_delivering(database: Database) -> None:
    busy: set[str] = set()

    async def serve(webhook_id: str) -> None:
        try:
            while attempt := await _in(database.write, events.claim, webhook_id, LEASE_SECONDS):
                error = await send(attempt)
                await _in(database.write, events.record, attempt, error)
                if error:
                    log.warning("webhook failed", webhook=webhook_id, attempt=attempt.number, error=error)
                    break
        except Exception:  # the lease ends, and the event is sent again
            log.exception("webhook not served", webhook=webhook_id)
        finally:
            busy.discard(webhook_id)

    async with asyncio.TaskGroup() as tasks:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(OutageError):
                for due in await _in(database.read, events.webhooks_due, list(busy), AT_ONCE - len(busy)):
                    busy.add(due)
                    tasks.create_task(serve(due))


async def _in(transaction: Callable[[], Any], step: Callable[..., Result], *arguments: object) -> Result:
    def run() -> Result:
        with transaction() as session:
            return step(session, *arguments)

    return await asyncio.to_thread(run)


async def send(attempt: Attempt) -> str | None:
    """None when the receiver took the event, and otherwise why not."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            status = await _post(attempt)
    except InvalidError as error:
        return str(error)
    except TimeoutError:
        return f"The receiver did not answer within {TIMEOUT_SECONDS} seconds."
    except (httpx.HTTPError, OSError) as error:
        # Only the kind: the text can quote what the other side sent.
        return f"The receiver could not be reached ({type(error).__name__})."
    if httpx.codes.is_success(status):
        return None
    return f"The receiver answered {status}." + " Redirects are not followed." * httpx.codes.is_redirect(
        status
    )


async def _post(attempt: Attempt) -> int:
    url, now = httpx.URL(attempt.url), datetime.now(UTC)
    *others, last = await resolve(url)
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "gmie",
        "webhook-id": attempt.delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(attempt.secret).sign(attempt.delivery_id, now, attempt.body),
    }
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    # A proxy from the environment would do its own look-up.
    async with httpx.AsyncClient(verify=_certificates(), trust_env=False, timeout=timeout) as client:

        async def post_to(address: str) -> int:
            async with client.stream(
                "POST",
                url.copy_with(host=address),
                content=attempt.body,
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as reply:
                return reply.status_code

        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await post_to(address)
        return await post_to(last)
