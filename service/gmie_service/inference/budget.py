"""The memory that the bodies of all requests to predict share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gmie_service.errors import UnavailableError

OVERLOADED = "The service has more images waiting than it can take. Try again shortly."


class ByteBudget:
    """Counts bytes as they arrive, for the requests of one event loop.

    It holds the largest request and a quarter more, so that no single request shuts others out. Half of
    that quarter is for small requests alone.
    """

    def __init__(self, largest_request: int) -> None:
        self._largest = largest_request
        self._held = 0

    @contextmanager
    def account(self) -> Iterator[Callable[[int], None]]:
        """A function that charges one request for more bytes, or refuses them. Leaving frees them all."""
        own = 0

        def charge(size: int) -> None:
            nonlocal own
            is_small = own + size <= self._largest / 32
            if self._held + size > self._largest * (1.25 if is_small else 1.125):
                raise UnavailableError(OVERLOADED)
            own += size
            self._held += size

        try:
            yield charge
        finally:
            self._held -= own
