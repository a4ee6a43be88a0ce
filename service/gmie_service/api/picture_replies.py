"""A stored photo as a reply: the file as it was sent, or a thumbnail."""

import io
from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote

import anyio
from fastapi import Query, Response

from gmie_core.vision.decoding import decode_image
from gmie_core.vision.views import Region
from gmie_service.api.state import Service

#: A photo can be erased, so no copy is left in a cache.
NO_STORE = {"Cache-Control": "no-store"}

ThumbnailSize = Annotated[int, Query(ge=16, le=2048)]


def original_reply(filename: str, data: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(filename.rpartition('/')[2], safe='')}"
    return Response(
        data, media_type="application/octet-stream", headers=NO_STORE | {"Content-Disposition": disposition}
    )


async def thumbnail_reply(
    service: Service, read: Callable[[], bytes], size: int, region: Region | None = None
) -> Response:
    """An upright JPEG that fits in a square of `size` pixels."""

    def render() -> bytes:
        picture, jpeg = decode_image(read(), size, region), io.BytesIO()
        picture.thumbnail((size, size))
        picture.save(jpeg, "JPEG", quality=85)
        return jpeg.getvalue()

    data = await anyio.to_thread.run_sync(render, limiter=service.thumbnail_threads)
    return Response(data, media_type="image/jpeg", headers=NO_STORE)
