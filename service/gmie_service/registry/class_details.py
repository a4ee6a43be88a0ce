"""What a class carries besides its name: a description, a group and metadata."""

import json
from typing import Any, NamedTuple

from gmie_service.errors import InvalidError
from gmie_service.registry.names import clean_name
from gmie_service.registry.tables import Class

MAX_DESCRIPTION_LENGTH = 1000
#: Every prediction of the class carries it.
MAX_METADATA_BYTES = 8192
MAX_METADATA_DEPTH = 16


class ClassDetails(NamedTuple):
    """In an upload, None leaves the class's value as it is."""

    description: str | None = None
    group: str | None = None
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, stored: Class) -> "ClassDetails":
        return cls(stored.description, stored.group, stored.details)

    def cleaned(self) -> "ClassDetails":
        """Without surrounding spaces, and None where blank. Raises InvalidError for what cannot be kept."""
        description, group = (self.description or "").strip(), (self.group or "").strip()
        if len(description) > MAX_DESCRIPTION_LENGTH:
            raise InvalidError(f"The description is longer than {MAX_DESCRIPTION_LENGTH:,} characters.")
        if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in description):
            raise InvalidError("The description holds a character that is not text.")
        if self.metadata is not None:
            _check_metadata(self.metadata)
        return ClassDetails(description or None, clean_name(group, "group") if group else None, self.metadata)

    def over(self, old: "ClassDetails") -> "ClassDetails":
        return old._replace(**{name: value for name, value in self._asdict().items() if value is not None})

    def store_in(self, stored: Class) -> None:
        stored.description, stored.group, stored.details = self


def parse_metadata(text: str) -> dict[str, Any] | None:
    """From a form's field, which may be blank."""
    try:
        return json.loads(text) if text.strip() else None
    except (ValueError, RecursionError) as error:
        raise InvalidError(f'`metadata` is not JSON, such as {{"sku": "4711"}} ({error}).') from error


def _check_metadata(metadata: object) -> None:
    if not isinstance(metadata, dict):
        raise InvalidError('`metadata` must be a JSON object, such as {"sku": "4711"}.')
    _check_depth(metadata, MAX_METADATA_DEPTH)
    try:
        size = len(json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode())
    except ValueError as error:
        raise InvalidError("`metadata` holds NaN, infinity or a character that is not text.") from error
    if size > MAX_METADATA_BYTES:
        raise InvalidError(f"`metadata` has {size:,} bytes, and the limit is {MAX_METADATA_BYTES:,}.")


def _check_depth(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise InvalidError(f"`metadata` is nested more than {MAX_METADATA_DEPTH} levels deep.")
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, levels - 1)
