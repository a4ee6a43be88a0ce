"""`?limit=` and `?cursor=`. A cursor is the sort key of the last item sent."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query

from gmie_service.errors import InvalidError

Item = TypeVar("Item")

MAX_LIMIT = 1000


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str

    @property
    def number(self) -> int:
        """The cursor of a list that is sorted by an integer; 0 on the first page."""
        if not re.fullmatch("[0-9]{0,19}", self.cursor) or int(self.cursor or 0) >= 2**63:
            raise InvalidError("`cursor` is not one that this list gave. Pass a reply's `next` as it is.")
        return int(self.cursor or 0)

    @property
    def fetch(self) -> int:
        """One more than the limit, which tells whether there is a next page."""
        return self.limit + 1

    def cut(
        self, fetched: Sequence[Item], key: Callable[[Item], object]
    ) -> tuple[Sequence[Item], str | None]:
        items = fetched[: self.limit]
        return items, str(key(items[-1])) if len(fetched) > self.limit else None


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = MAX_LIMIT,
    cursor: Annotated[
        str, Query(pattern=r"^[A-Za-z0-9_.-]{0,64}$", description="The `next` of the last page.")
    ] = "",
) -> Paging:
    return Paging(limit, cursor)


ThePaging = Annotated[Paging, Depends(_paging)]
