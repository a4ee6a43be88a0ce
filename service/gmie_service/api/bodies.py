"""Limits on a request's body: its size, and how long it may stall."""

import asyncio

from fastapi import HTTPException, Request
from starlette.types import Message

from gmie_service.errors import TooLargeError
from gmie_service.settings import Settings

MAX_JSON_BYTES = 65_536


def with_limits(request: Request, settings: Settings, size: str | int) -> Request:
    """`size` is a number of bytes, or names the setting that holds it."""
    limit = getattr(settings, size) if isinstance(size, str) else size
    advice = f", or raise GMIE_{size.upper()}" if isinstance(size, str) else ""
    too_large = f"The request is larger than the limit of {limit:,} bytes. Send less at a time{advice}."
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLargeError(too_large)
    received, patience = 0, settings.body_timeout_seconds
    unfinished = True

    # HTTPException is the one kind of error that FastAPI's parser lets through.
    async def receive() -> Message:
        nonlocal received, unfinished
        try:
            async with asyncio.timeout(patience if unfinished else None):
                message = await request.receive()
        except TimeoutError:
            stalled = f"No more of the request arrived for {patience:g} seconds. Send it again."
            raise HTTPException(408, stalled, {"Connection": "close"}) from None
        received += len(message.get("body", b""))
        unfinished = message.get("more_body", False)
        if received > limit:
            raise HTTPException(413, too_large)
        return message

    return Request(request.scope, receive)
