"""Class names: what is shown, when two are the same, and when one may be a slip for another."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from gmie_service.errors import InvalidError

MAX_NAME_LENGTH = 200
MAX_QUOTED = 5


def clean_name(typed: str, of: str = "class") -> str:
    name = typed.strip()
    kinds = {unicodedata.category(character) for character in name}
    if kinds <= {"Cf", "Zs"}:
        raise InvalidError(f"The {of} name is empty. Give the {of} a name.")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidError(f"The {of} name {name[:40]!r}… is longer than {MAX_NAME_LENGTH} characters.")
    if kinds & {"Cc", "Cs"}:
        raise InvalidError(f"The {of} name {name!r} holds a control character. Use plain text on one line.")
    return name


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def similar_key(key: str, others: Iterable[str]) -> str | None:
    """The one of `others` that is about one letter away. Names with different numbers differ on purpose."""
    numbers = re.findall(r"\d+", key)
    candidates = [other for other in others if re.findall(r"\d+", other) == numbers]
    return next(iter(difflib.get_close_matches(key, candidates, 1, max(0.75, 0.999 - 1 / len(key)))), None)


def quoted(names: Sequence[str], limit: int = MAX_QUOTED) -> str:
    """As in "'Kiwi', 'Lime' and 3 more"."""
    *first, last = [f"'{name}'" for name in names[:limit]] + (
        [f"{len(names) - limit:,} more"] if len(names) > limit else []
    )
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
