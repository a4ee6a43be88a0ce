"""What the routes that take a form share."""

from typing import Any

from fastapi import Request
from pydantic import BeforeValidator

from gmie_service.errors import InvalidError

#: What browsers and Swagger UI send for a file field that was not used.
_UNUSED = ("", "string")


def _without_unused(values: Any) -> Any:
    return [each for each in values if each not in _UNUSED] if isinstance(values, list) else values


#: Annotates a list of files.
MAY_BE_UNUSED = BeforeValidator(_without_unused)


async def refuse_unknown_fields(request: Request) -> None:
    """Photos under a misspelt field, or a `dry_run` that belongs in the query, would go unnoticed."""
    fields = {field.alias for field in request.scope["route"].dependant.body_params}
    for name in await request.form():
        if name not in fields:
            raise InvalidError(
                f"There is no field `{name}`. This route takes `{'`, `'.join(sorted(fields))}`.",
                code="unknown_field",
            )
